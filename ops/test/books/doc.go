// Package books tests prices, invoices and credits from end to end.
package books
