package syntax

import "fmt"

// Error reports source that is not Python, or is Python that rcache does not support.
type Error struct {
	Filename  string
	Line, Col int
	Msg       string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.Filename, e.Line, e.Col, e.Msg)
}

// Parse parses the UTF-8 source of one file. It copies src, which the caller
// may reuse. Any error is an *Error.
func Parse(filename string, src []byte) (*Module, error) {
	return nil, &Error{Filename: filename, Line: 1, Col: 1, Msg: "no parser"}
}
