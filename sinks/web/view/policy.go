package view

import (
	"crypto/sha256"
	"encoding/base64"
)

// Policy returns a content security policy under which a document loads nothing,
// and applies no inline style but the given one.
func Policy(style string) string {
	return "default-src 'none'; base-uri 'none'; img-src data:; style-src " + Hash(style)
}

// Hash names an inline style or script in a content security policy.
func Hash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
