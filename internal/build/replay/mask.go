package replay

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Scene holds what is particular to one build, and may differ in a replay of it.
type Scene struct {
	Stage, Root string
	UsualStage  string            // the path that compilers are told to write for the stage
	Prefixes    map[string]string // by the labels that [Labels] gives
	Repos       []string
	Externals   []string // their prefixes, which the facts cover
	// Texts are others that differ, by any name: the folder of ccache, or a value with a password in it.
	Texts map[string]string
	// Inherited are the variables that the build got from its caller.
	Inherited map[string]string
	Hashes    []string // of the packages
}

// A mask stands for a text of the scene. It is its label between these two.
const (
	maskStart = "\x00rcache<"
	maskEnd   = ">"
)

// The labels of the masks that are no package's.
const (
	stageLabel = "the stage"
	rootLabel  = "the root"
	repoLabel  = "repository "
)

// shortHash is how much of a hash the name of a prefix has.
const shortHash = 8

type masks struct {
	Scene
	masker, unmasker *strings.Replacer
	hashEraser       *strings.Replacer
	folderStamps     map[string]string // many calls name one folder
}

func newMasks(scene Scene) *masks {
	texts := map[string]string{stageLabel: scene.Stage, rootLabel: scene.Root}
	maps.Copy(texts, scene.Prefixes)
	maps.Copy(texts, scene.Texts)
	for i, repo := range scene.Repos {
		texts[repoLabel+strconv.Itoa(i)] = repo
	}
	// A replacer tries its pairs in order, and the root is a part of each prefix.
	labels := slices.SortedFunc(maps.Keys(texts), func(a, b string) int {
		return cmp.Or(len(texts[b])-len(texts[a]), strings.Compare(a, b))
	})
	var forth, back, hashes []string
	for _, label := range labels {
		if text := texts[label]; text != "" {
			forth = append(forth, text, maskStart+label+maskEnd)
			back = append(back, maskStart+label+maskEnd, text)
		}
	}
	if scene.UsualStage != "" {
		forth = append(forth, scene.UsualStage, maskStart+stageLabel+maskEnd)
	}
	for _, hash := range scene.Hashes {
		hashes = append(hashes, hash[:min(len(hash), shortHash)], "")
	}
	return &masks{
		Scene:        scene,
		masker:       strings.NewReplacer(forth...),
		unmasker:     strings.NewReplacer(back...),
		hashEraser:   strings.NewReplacer(hashes...),
		folderStamps: map[string]string{},
	}
}

// mask hides only whole paths. A call that has a hash by itself is thus never the same under another hash.
func (m *masks) mask(text string) string { return m.masker.Replace(text) }

// maskWholly also reports whether unmasking would give what another build gets in the same place.
func (m *masks) maskWholly(text string) (masked string, isWhole bool) {
	masked = m.mask(text)
	hasHash := len(m.hashEraser.Replace(masked)) < len(masked)
	return masked, !hasHash && !strings.Contains(text, maskStart)
}

// readable spells the masks in a text for a person.
func readable(masked string) string { return strings.ReplaceAll(masked, maskStart, "<") }

// A zone is the kind of place that a question is about. Each is less certain than the one before.
type zone int

const (
	outside    zone = iota // no build changes it, and a replay can look at it
	dependency             // no build changes it, but it is there only once it is installed
	own                    // the build changes it, so a replay has only the record
)

func (m *masks) zoneOf(paths []string) (z zone) {
	for _, path := range paths {
		z = max(z, m.zoneOfPath(path))
		if clean := filepath.Clean(path); clean != path {
			z = max(z, m.zoneOfPath(clean))
		}
	}
	return z
}

func (m *masks) zoneOfPath(path string) zone {
	if isBelow(m.Stage, path) || isBelow(m.Root, path) {
		return own
	}
	rest, isMasked := strings.CutPrefix(m.mask(path), maskStart)
	label, _, _ := strings.Cut(rest, maskEnd)
	switch {
	case !isMasked || strings.HasPrefix(label, repoLabel):
		return outside
	case label != Self && m.Prefixes[label] != "":
		return dependency
	}
	return own
}

// isBelow reports whether a path is a folder, or lies in it.
func isBelow(path, folder string) bool {
	rest, starts := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return starts && (rest == "" || rest[0] == '/')
}

// digestOf gives no two lists the same digest.
func digestOf(texts ...string) string {
	const length = 16
	hash := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(hash, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:length])
}
