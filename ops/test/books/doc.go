// Package books tests prices, invoices, credits and the people who pay from end to end.
package books
