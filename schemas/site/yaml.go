package site

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrUnknownKey marks YAML with a key that this build does not know, which a newer build may have written.
var ErrUnknownKey = errors.New("unknown key")

// The YAML library tells of these faults only in words, and names Go's types.
var (
	unknownKey = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type \S+$`)
	wrongKind  = regexp.MustCompile("(?s)^(line \\d+): cannot unmarshal \\S+(?: (`.*`))? into (\\S+)$")
)

// DecodeYAML decodes one document, in which an unknown key is an ErrUnknownKey.
func DecodeYAML[T Site | Settings | RGUSettings | Pricing](text string) (T, error) {
	var value T
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&value); err != nil && !errors.Is(err, io.EOF) {
		return value, explainYAML(err, text)
	}
	return value, checkRestIsEmpty(decoder)
}

// checkRestIsEmpty refuses any further document that has content, since its keys would be ignored.
func checkRestIsEmpty(decoder *yaml.Decoder) error {
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case next.Content[0].Tag != "!!null":
			return fmt.Errorf("line %d: a second YAML document; write one", next.Line)
		}
	}
}

// explainYAML puts the library's errors in the terms of the file.
func explainYAML(err error, text string) error {
	var mismatches *yaml.TypeError
	if !errors.As(err, &mismatches) {
		if strings.Contains(text, "\n\t") {
			return fmt.Errorf("%w; indent with spaces, not tabs", err)
		}
		return err
	}
	var all []error
	for _, message := range mismatches.Errors {
		if parts := unknownKey.FindStringSubmatch(message); parts != nil {
			all = append(all, fmt.Errorf("%s: %w %q", parts[1], ErrUnknownKey, parts[2]))
		} else if parts := wrongKind.FindStringSubmatch(message); parts != nil {
			all = append(all, fmt.Errorf("%s: %s is not %s", parts[1], cmp.Or(parts[2], "this"), kindOf(parts[3])))
		} else {
			all = append(all, errors.New(message))
		}
	}
	return errors.Join(all...)
}

const wholeNumber = "a whole number of 0 or more"

// kindOf says what a key of some Go type takes.
func kindOf(goType string) string {
	switch {
	case goType == "time.Duration":
		return "a length of time in s, m or h, such as 90s or 168h"
	case goType == "uint32":
		return wholeNumber
	case goType == "float64":
		return "a number"
	case goType == "bool":
		return "true or false"
	case strings.HasPrefix(goType, "[]"):
		return "a list, as in [a, b]"
	case slices.Contains([]string{"string", "schemas.Date", "site.Length"}, goType):
		return "a single value"
	}
	return "a set of keys, as in {key: value}"
}

// checkWholeNumbers refuses a fraction under a key that counts something. The YAML library would round it down.
func checkWholeNumbers(text []byte) error {
	var document yaml.Node
	_ = yaml.Unmarshal(text, &document) // DecodeYAML reports the error
	return errors.Join(fractionsIn(&document, countingKeys(reflect.TypeFor[Site]()))...)
}

// countingKeys returns the keys, at any depth of a type, whose values are whole numbers.
func countingKeys(t reflect.Type) (keys []string) {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		return countingKeys(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.Type.Kind() == reflect.Uint32 {
			keys = append(keys, key)
		}
		keys = append(keys, countingKeys(field.Type)...)
	}
	return keys
}

func fractionsIn(node *yaml.Node, keys []string) (found []error) {
	for i, child := range node.Content {
		isCount := node.Kind == yaml.MappingNode && i%2 == 1 && slices.Contains(keys, node.Content[i-1].Value)
		var number float64
		if isCount && child.Decode(&number) == nil && number != math.Floor(number) {
			found = append(found, fmt.Errorf("line %d: `%v` is not %s", child.Line, number, wholeNumber))
		}
		found = append(found, fractionsIn(child, keys)...)
	}
	return found
}

// EncodeYAML returns the form in which settings are published and compared.
func EncodeYAML[T Site | Settings | RGUSettings | Pricing](value T) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.String(), err
}
