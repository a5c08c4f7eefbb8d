package mirror

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rcache/internal/disk/limited"
	"rcache/spec"
)

// ReadSpecs reads a file of specs, one to a line. Text after # is a comment.
func ReadSpecs(name string) ([]*spec.Spec, error) {
	data, err := limited.ReadFile(name, limited.Text)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var specs []*spec.Spec
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		more, err := spec.ParseArgs([]string{line})
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
		specs = append(specs, more...)
	}
	return specs, nil
}
