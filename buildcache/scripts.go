package buildcache

import (
	"slices"
	"strings"

	"rcache/relocate"
)

// scriptSyntax has the characters that a shell, or a string of Perl or Python, may not take as they are.
const scriptSyntax = " '\"`\\$@&;|<>()*?[]"

// scriptsAtRisk lists the scripts that get a path with such a character, outside their #! line. Whether
// they still work depends on how each quotes the path, as it would had it been built there.
func (p *Pull) scriptsAtRisk(planned relocationPlan) (scripts []string) {
	isRisky := make([]bool, len(p.Targets))
	for i, target := range p.Targets {
		isRisky[i] = target != p.Prefixes[i].Path && strings.ContainsAny(target, scriptSyntax)
	}
	if !slices.Contains(isRisky, true) {
		return nil
	}
	for _, f := range planned.Files {
		if f.Kind != relocate.Text || p.table.Members[f.Member-1].Mode&0o111 == 0 {
			continue
		}
		var bodyStart int64
		if len(f.Spans) > 0 {
			bodyStart = int64(len(f.Spans[0].Text))
		}
		inBody := func(site relocate.Site) bool { return site.Offset() >= bodyStart && isRisky[site.Prefix()] }
		if slices.ContainsFunc(f.Sites, inBody) {
			scripts = append(scripts, p.table.Path(f.Member))
		}
	}
	return scripts
}

func (p *Pull) warnOfScripts() {
	if p.riskyScripts == nil {
		return
	}
	const fault = "gets a path with a blank, a quote or the like, and may fail where a script does not quote it"
	p.Cache.place().Warnf("%s %s", p.Ref, Finding{Fault: fault, Files: p.riskyScripts})
}
