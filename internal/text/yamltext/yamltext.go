// Package yamltext writes YAML in the layout that Spack's own files have.
package yamltext

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// Marshal is yaml.Marshal with an indent of two.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}
