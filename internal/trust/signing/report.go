package signing

import (
	"context"
	"errors"
	"slices"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/internal/workspace"
	"rcache/verify"
)

// A Report says who signed an entry, and what the cache's policy makes of that.
type Report struct {
	buildcache.Ref
	Cache      string        `json:"cache"`
	Manifest   verify.Digest `json:"manifest"`
	Signatures []Note        `json:"signatures"`
	Accepted   bool          `json:"accepted"`
	Error      string        `json:"error,omitempty"`
}

// A Note is the verdict on one signature.
type Note struct {
	Signer   verify.KeyID    `json:"signer"`
	Identity verify.Identity `json:"identity,omitzero"`
	Status   string          `json:"status"` // good, unknown, revoked or bad
}

// List reports on the entries that args name, refused ones too.
func List(ctx context.Context, w *workspace.Workspace, args []string) ([]Report, error) {
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	// These verify nothing. They only show what the pointers claim, for the real policies to judge.
	var unjudged buildcache.Set
	for _, c := range caches {
		unjudged = append(unjudged, workspace.WithPolicy(c, verify.Policy{AllowUnsigned: true}))
	}
	which := Options{All: len(args) == 0 && w.Config.Environment == nil, NoDeps: len(args) > 0}
	entries, faults := subjects(ctx, w, unjudged, args, which)
	reports, _ := parallel.Attempt(entriesAtOnce, entries, func(e *buildcache.Entry) (Report, error) {
		return judge(e, caches[slices.Index(unjudged, e.Cache)].Policy), nil
	})
	return reports, faults
}

func judge(e *buildcache.Entry, policy verify.Policy) Report {
	payload := e.Payload()
	signatures := e.Signatures()
	report := Report{Ref: e.Ref, Cache: e.Cache.String(), Manifest: verify.Sum(payload), Signatures: []Note{}}
	if _, err := policy.Check(payload, signatures); err != nil {
		report.Error = err.Error()
	}
	report.Accepted = report.Error == ""
	for _, s := range signatures {
		note := Note{Signer: s.KeyID, Status: statusOf(payload, s, policy)}
		if s.Keyless() {
			note.Identity = s.Identity
		}
		report.Signatures = append(report.Signatures, note)
	}
	return report
}

func statusOf(payload []byte, s verify.Signature, policy verify.Policy) string {
	signers, err := policy.AnySigner().Check(payload, []verify.Signature{s})
	switch {
	case errors.Is(err, verify.ErrRevokedKey):
		return "revoked"
	case errors.Is(err, verify.ErrBadSignature):
		return "bad"
	case len(signers) > 0:
		return "good"
	}
	return "unknown"
}
