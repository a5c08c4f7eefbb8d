package buildcache

import "context"

// Inputs returns the labelled inputs behind the entry's input digest, or none if it records none.
func (e *Entry) Inputs(ctx context.Context) (inputs []Input, err error) {
	if _, recorded := e.Blobs[InputsBlob]; !recorded {
		return nil, nil
	}
	stored, err := e.storedBlob(ctx, InputsBlob)
	if err == nil {
		err = decodeJSON(e, InputsBlob, stored, &inputs)
	}
	return inputs, err
}
