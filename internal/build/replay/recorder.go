package replay

import (
	"slices"
	"strings"

	"rcache/internal/python/world"
)

// largestTrace bounds the bytes of a trace, before they are compressed.
const largestTrace = 32 << 20

// A Recorder is the journal of a build. It performs every call, and changes no outcome.
type Recorder struct {
	// Confidential keeps the content of files and the output of programs out of the trace.
	Confidential bool
	// Licenses is a folder of licence files. A build that names it becomes confidential.
	Licenses string

	masks *masks
	trace Trace
	size  int
	doubt string
	// quotingChanges and quotingAnswers are the answers that a confidential trace must not have.
	quotingChanges []int
	quotingAnswers []string
}

// NewRecorder returns the journal for a build.
func NewRecorder(scene Scene) *Recorder {
	return &Recorder{masks: newMasks(scene), trace: Trace{Answers: map[string]Answer{}, Outside: map[string]string{}}}
}

// Doubt implements world.Journal.
func (r *Recorder) Doubt(what string) error {
	if r.doubt == "" {
		r.doubt = what
	}
	return nil
}

// Answer implements world.Journal.
func (r *Recorder) Answer(call world.Call, perform func() ([]string, error)) ([]string, error) {
	if r.doubt != "" {
		return perform()
	}
	masked := r.masks.maskCall(call)
	r.Confidential = r.Confidential || r.namesLicenses(call)
	texts, err := perform()
	answer := r.masks.answerOf(texts, err)
	if call.Changes {
		r.addChange(call, masked, answer)
	} else {
		r.addQuestion(call, masked, answer)
	}
	if r.size > largestTrace {
		_ = r.Doubt("its record would be too large")
	}
	return texts, err
}

func (r *Recorder) namesLicenses(call world.Call) bool {
	names := func(text string) bool { return strings.Contains(text, r.Licenses) }
	return r.Licenses != "" && slices.ContainsFunc(slices.Concat(call.Paths, call.Args, call.Env), names)
}

func (r *Recorder) addChange(call world.Call, masked maskedCall, answer Answer) {
	change := Change{Digest: masked.digest(), What: masked.what, Answer: answer}
	for _, p := range masked.parts {
		change.Parts = append(change.Parts, p.stored())
		r.size += len(p.stored())
		// The second is for a relative path, which no mask finds.
		if strings.Contains(p.value, maskStart+repoLabel) || strings.Contains(p.value, "/packages/") {
			r.trace.NamesRecipes = true
		}
	}
	if call.Quotes {
		r.quotingChanges = append(r.quotingChanges, len(r.trace.Changes))
	}
	r.trace.Changes = append(r.trace.Changes, change)
	r.size += len(change.Digest) + len(change.What) + answer.size()
}

func (r *Recorder) addQuestion(call world.Call, masked maskedCall, answer Answer) {
	z := r.masks.zoneOf(call.Paths)
	key := masked.key(z, len(r.trace.Changes))
	earlier, isRepeat := r.trace.Outside[key]
	if answered, ok := r.trace.Answers[key]; ok {
		earlier, isRepeat = answered.digest(), true
	}
	switch {
	case isRepeat && earlier != answer.digest():
		_ = r.Doubt("the step " + masked.what + " had two answers with no change between them")
	case isRepeat:
	case z == outside:
		r.trace.Outside[key] = answer.digest()
		r.size += 2 * len(key)
	case z == dependency && call.Quotes:
		// A dependency may have fewer readers than this package. A replay installs it.
	default:
		if call.Quotes {
			r.quotingAnswers = append(r.quotingAnswers, key)
		}
		r.trace.Answers[key] = answer
		r.size += len(key) + answer.size()
	}
}

// Finish returns what the recipe has done, or why that cannot be replayed.
func (r *Recorder) Finish() (trace Trace, doubt string) {
	if r.doubt != "" {
		return Trace{}, r.doubt
	}
	if r.Confidential {
		for _, i := range r.quotingChanges {
			r.trace.Changes[i].Answer = Answer{Withheld: true}
		}
		for _, key := range r.quotingAnswers {
			r.trace.Answers[key] = Answer{Withheld: true}
		}
	}
	return r.trace, ""
}
