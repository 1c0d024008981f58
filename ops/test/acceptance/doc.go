// Package acceptance holds the tests that use the built command as a user does.
package acceptance
