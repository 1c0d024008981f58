// Package faults tests the real binary against simulated clusters, while its
// processes are killed, its connections cut and its storage filled.
package faults
