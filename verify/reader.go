package verify

import "io"

// AnySize tells [NewReader] that the content's size is not known.
const AnySize = -1

// NewReader returns a reader of r that ends in a [*MismatchError], in place of
// io.EOF, unless the content has digest want. If size is known, it gives up as
// soon as r runs past it.
//
// Bytes are passed on before they are checked. Read to the end, which a tar
// reader does not do, before acting on them.
func NewReader(r io.Reader, want Digest, size int64) io.Reader {
	if size >= 0 {
		r = io.LimitReader(r, size+1)
	}
	return &reader{r, want, want.Hasher()}
}

type reader struct {
	src    io.Reader
	want   Digest
	hasher *Hasher
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	r.hasher.write(p[:n])
	if err == io.EOF {
		if mismatch := r.hasher.Check(r.want); mismatch != nil {
			return n, mismatch
		}
	}
	return n, err
}
