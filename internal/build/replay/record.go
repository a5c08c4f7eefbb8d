// Package replay tells whether today's recipe would repeat an earlier build, without building.
//
// A build's files follow from two things: its [Facts], such as sources and dependencies, and the
// changes that its recipe makes to them. A [Recorder] keeps those changes, and the answers that the
// recipe got, with the paths of that one build masked. A [Player] gives the answers to today's recipe,
// and stops it at the first change that is not the next in the record.
//
// Questions change nothing, so a recipe may ask others, fewer, or the same in another order.
package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/encoding/charmap"
)

// scheme is the version of the rules by which calls are named and masked. Records of another are of no use.
const scheme = 1

// A Record is what an entry keeps of its build.
type Record struct {
	Scheme int `json:"scheme"`
	// Doubt says why the build cannot be replayed. The record then holds nothing else.
	Doubt string `json:"doubt,omitempty"`

	Facts Facts `json:"facts,omitempty"`
	// Options are the package's variants and flags. They reach a build only
	// through its calls, and serve here to try the likeliest record first.
	Options string `json:"options,omitempty"`
	// Jobs is the number that the recipe was told, as a replay must be too.
	Jobs int `json:"jobs,omitempty"`
	// Root and Prefix are the lengths of those paths.
	Root   int `json:"root,omitempty"`
	Prefix int `json:"prefix,omitempty"`

	Trace Trace `json:"trace,omitzero"`
}

// A Trace is what a recipe did.
type Trace struct {
	Changes []Change `json:"changes,omitempty"`
	// Answers has those to questions about the stage and the prefixes, by the digest of each question.
	Answers map[string]Answer `json:"answers,omitempty"`
	// Outside has the digests of the answers to other questions, which a replay asks again.
	Outside map[string]string `json:"outside,omitempty"`
	// NamesRecipes says that a change names a path that may lead to the folder of a recipe.
	NamesRecipes bool `json:"names_recipes,omitempty"`
}

// A Change is a call that changed files. Only its digest decides; the rest serves to say what differs.
type Change struct {
	Digest string   `json:"digest"`
	What   string   `json:"what"`
	Parts  []string `json:"parts,omitempty"`
	Answer Answer   `json:"answer,omitzero"`
}

// An Answer is the outcome of a call, masked.
type Answer struct {
	Texts []byteText `json:"texts,omitempty"`
	// Errno is that of a failure. It has the system call's name in Op, and its paths in Texts.
	Errno syscall.Errno `json:"errno,omitempty"`
	Op    string        `json:"op,omitempty"`
	// Withheld says that the record does not have the answer.
	Withheld bool `json:"withheld,omitempty"`
}

// A byteText is any bytes. In JSON each is one character, so text stays readable, and open to the search for secrets.
type byteText string

func (t byteText) MarshalText() ([]byte, error) {
	return charmap.ISO8859_1.NewDecoder().Bytes([]byte(t))
}

func (t *byteText) UnmarshalText(text []byte) error {
	data, err := charmap.ISO8859_1.NewEncoder().Bytes(text)
	*t = byteText(data)
	return err
}

// answerOf masks an outcome. It withholds one that a replay could not give again as it was.
func (m *masks) answerOf(texts []string, err error) Answer {
	var answer Answer
	var cause error
	switch failure := err.(type) { //nolint:errorlint // a wrapper would be lost
	case nil:
	case *fs.PathError:
		answer.Op, texts, cause = failure.Op, []string{failure.Path}, failure.Err
	case *os.LinkError:
		answer.Op, texts, cause = failure.Op, []string{failure.Old, failure.New}, failure.Err
	}
	answer.Errno, _ = errors.AsType[syscall.Errno](cause)
	if err != nil && answer.Errno == 0 {
		return Answer{Withheld: true}
	}
	for _, text := range texts {
		masked, isWhole := m.maskWholly(text)
		if !isWhole {
			return Answer{Withheld: true}
		}
		answer.Texts = append(answer.Texts, byteText(masked))
	}
	return answer
}

// outcomeOf is the reverse of answerOf, with this build's paths.
func (m *masks) outcomeOf(answer Answer) ([]string, error) {
	texts := make([]string, len(answer.Texts))
	for i, text := range answer.Texts {
		texts[i] = m.unmasker.Replace(string(text))
	}
	switch {
	case answer.Errno == 0:
		return texts, nil
	case len(texts) == 1:
		return nil, &fs.PathError{Op: answer.Op, Path: texts[0], Err: answer.Errno}
	case len(texts) == 2:
		return nil, &os.LinkError{Op: answer.Op, Old: texts[0], New: texts[1], Err: answer.Errno}
	}
	return nil, answer.Errno
}

func (a Answer) digest() string {
	texts := []string{a.Op, a.Errno.Error()}
	for _, text := range a.Texts {
		texts = append(texts, string(text))
	}
	return digestOf(texts...)
}

func (a Answer) size() (size int) {
	for _, text := range a.Texts {
		size += len(text)
	}
	return size
}

// Encode returns the record as an entry stores it.
func (r Record) Encode() ([]byte, error) {
	if r.Doubt != "" {
		r = Record{Doubt: r.Doubt}
	}
	r.Scheme = scheme
	return json.Marshal(r)
}

// Parse reads what [Record.Encode] wrote.
func Parse(data []byte) (*Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("its record cannot be read: %w", err)
	}
	if record.Scheme != scheme {
		return nil, errors.New("another release of rcache wrote its record")
	}
	return &record, nil
}
