// Package world is the one way from Python code to files and programs.
//
// Each effect is a [Call] with an answer in text. A [Journal] can keep the answers of a build, and
// give them to a later run of its recipe in place of the effects. The linter keeps the standard
// library and the build API from going around this package.
//
// The journal belongs to the process, as the working folder and the environment do. Only a process
// that runs one recipe on one goroutine may set one.
package world

import (
	"strings"
	"syscall"
)

// A Call is one effect. It holds all that its outcome depends on, other than the files themselves.
type Call struct {
	Name  string
	Paths []string // the files that it is about; a journal gets them absolute
	Args  []string
	Env   []string // of a program, as NAME=VALUE

	// Changes says that the files may be different afterwards. Any other call only asks.
	Changes bool
	// Copies says that the change takes the content of the first path, which may be a folder.
	Copies bool
	// Quotes says that the answer may hold what is in files, and not only their names.
	Quotes bool
}

// A Journal sees each call that is not part of another.
type Journal interface {
	// Answer returns the outcome of a call. It may call perform, once, to have the effect.
	Answer(call Call, perform func() ([]string, error)) ([]string, error)
	// Doubt is told of an effect that no call can describe. If it returns an error, that effect must not happen.
	Doubt(what string) error
}

var process struct {
	journal Journal // nil while a call is being performed
	changes int     // how many the journal has seen
	files   uintptr // how many have been opened under it
	// pretended is the working folder, if the journal answered in place of going there.
	pretended string
}

// Use gives this process a journal, or with nil takes it away.
func Use(journal Journal) {
	process.journal = journal
	process.changes = 0
	process.pretended = ""
}

// Do makes a call. The calls that perform makes are part of this one, so it must run no Python code.
func Do(call Call, perform func() ([]string, error)) ([]string, error) {
	journal := process.journal
	if journal == nil {
		return perform()
	}
	paths := make([]string, len(call.Paths))
	for i, path := range call.Paths {
		var err error
		if paths[i], err = Anchored(path); err != nil {
			return nil, err
		}
	}
	call.Paths = paths
	if call.Changes {
		process.changes++
	}
	process.journal = nil
	defer func() { process.journal = journal }()
	return journal.Answer(call, perform)
}

// Change is [Do] for a call that changes files, and answers only with an error.
func Change(call Call, perform func() error) error {
	call.Changes = true
	_, err := Do(call, func() ([]string, error) { return nil, perform() })
	return err
}

// Text is [Do] for a call that answers with one text.
func Text(call Call, perform func() (string, error)) (string, error) {
	answer, err := Do(call, func() ([]string, error) {
		text, err := perform()
		return []string{text}, err
	})
	return strings.Join(answer, ""), err
}

// On returns a call of some name that is about one path.
func On(name, path string, args ...string) Call {
	return Call{Name: name, Paths: []string{path}, Args: args}
}

// Doubt comes before an effect that no call can describe, such as a program that runs in the background.
func Doubt(what string) error {
	if process.journal == nil {
		return nil
	}
	return process.journal.Doubt(what)
}

// Getwd returns the working folder, by its real name rather than $PWD.
func Getwd() (string, error) {
	if process.pretended != "" {
		return process.pretended, nil
	}
	return syscall.Getwd()
}

// Anchored joins a relative path to the working folder, and cleans nothing.
func Anchored(path string) (string, error) {
	if strings.HasPrefix(path, "/") {
		return path, nil
	}
	folder, err := Getwd()
	return strings.TrimSuffix(folder, "/") + "/" + path, err
}
