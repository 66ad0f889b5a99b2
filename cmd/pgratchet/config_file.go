package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const maxConfigBytes = 4 << 20

// readConfigFile returns the values of each key in a flat YAML file. Keys are flag names, in
// any letter case and with - or _.
func readConfigFile(path string, known []string) (map[string][]string, error) {
	root, err := parseYAML(path)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, errors.New(`expected lines of "flag: value", such as "table-jobs: 8"`)
	}
	settings := map[string][]string{}
	for pair := range slices.Chunk(root.Content, 2) {
		name := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(pair[0].Value, "-")), "_", "-")
		if !slices.Contains(known, name) {
			nearest := slices.MinFunc(known, func(a, b string) int {
				return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
			})
			return nil, fmt.Errorf("line %d: unknown key %q; did you mean %q?", pair[0].Line, pair[0].Value, nearest)
		}
		if _, repeated := settings[name]; repeated {
			return nil, fmt.Errorf("line %d: %s is given twice; for several values write a list", pair[0].Line, name)
		}
		if settings[name], err = scalars(pair[1], true); err != nil {
			return nil, fmt.Errorf("line %d: %s %w", pair[0].Line, name, err)
		}
	}
	return settings, nil
}

// parseYAML returns nil for a file with no content.
func parseYAML(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxConfigBytes {
		return nil, fmt.Errorf("is larger than %s", formatBytes(maxConfigBytes))
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(unpaste(content))); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%w (save it as UTF-8, indent with spaces, and quote values that start with *)", err)
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, errors.New("holds more than one YAML document")
		default:
			root = document.Content[0]
		}
	}
}

var (
	codeFence = regexp.MustCompile("(?m)^```\\w*")
	// linePrefix is all that stands before a value: indentation, and a key or a list's dash.
	linePrefix = regexp.MustCompile(`(?m)^[ \x{A0}]*(?:[\w-]+:|-)?[ \x{A0}]*`)
)

// unpaste undoes what copying from a web page does to the layout, and leaves the values as they are.
func unpaste(content []byte) []byte {
	return linePrefix.ReplaceAllFunc(codeFence.ReplaceAll(content, nil), func(prefix []byte) []byte {
		return bytes.ReplaceAll(prefix, []byte("\u00a0"), []byte(" "))
	})
}

func scalars(node *yaml.Node, listAllowed bool) (values []string, err error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return scalars(node.Alias, listAllowed)
	case node.Tag == "!!null":
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		return []string{node.Value}, nil
	case node.Kind == yaml.MappingNode:
		return nil, errors.New("must be a value or a list of values; put quotes around one that has a colon, as in 'orders: id < 5'")
	case node.Kind != yaml.SequenceNode || !listAllowed:
		return nil, errors.New("must be a value or a list of values")
	}
	for _, item := range node.Content {
		more, err := scalars(item, false)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	return values, nil
}
