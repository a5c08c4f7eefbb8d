package target

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Host returns the most specific target that this machine can run. Where
// /proc/cpuinfo cannot be read, that is the family.
func Host() *Target {
	machines := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "x86"}
	family, _ := Lookup(cmp.Or(machines[runtime.GOARCH], runtime.GOARCH))
	cpuinfo, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return family
	}
	defer cpuinfo.Close()
	return detect(family, cpuinfo)
}

// A processor is what /proc/cpuinfo says of the first core.
type processor struct {
	vendor, part string
	features     []string
	generation   int
}

func readProcessor(cpuinfo io.Reader) processor {
	var p processor
	for lines := bufio.NewScanner(cpuinfo); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		value = strings.TrimSpace(value)
		switch strings.TrimSpace(key) {
		case "vendor_id":
			p.vendor = value
		case "CPU implementer":
			p.vendor = map[string]string{"0x41": arm, "0x43": cavium, "0x46": fujitsu, "0x61": apple}[value]
		case "CPU part":
			p.part = value
		case "flags", "Features":
			p.features = strings.Fields(value)
			if slices.Contains(p.features, "ssse3") {
				p.features = append(p.features, "sse3") // which Linux calls pni
			}
		case "cpu":
			if model, ok := strings.CutPrefix(value, "POWER"); ok {
				digits := len(model) - len(strings.TrimLeft(model, "0123456789"))
				p.vendor = ibm
				p.generation, _ = strconv.Atoi(model[:digits]) // none leaves the family
			}
		}
	}
	return p
}

func (p processor) runs(t *Target) bool {
	if t.Vendor == GenericVendor && len(t.Features) == 0 {
		return false // an Arm level lists no features to check, so only a known core shows it
	}
	lacks := func(feature string) bool { return !slices.Contains(p.features, feature) }
	return (t.Vendor == GenericVendor || t.Vendor == p.vendor) && t.Generation <= p.generation &&
		!slices.ContainsFunc(t.Features, lacks)
}

func detect(family *Target, cpuinfo io.Reader) *Target {
	p := readProcessor(cpuinfo)
	candidates := slices.DeleteFunc(All(), func(t *Target) bool { return !t.Runs(family) || !p.runs(t) })
	level := family
	for _, t := range candidates {
		if p.part != "" && t.CPUPart == p.part {
			return t
		}
		if t.Vendor == GenericVendor {
			level = t
		}
	}
	// A virtual machine can hide one feature of its model; the level must not be lost with it.
	candidates = slices.DeleteFunc(candidates, func(t *Target) bool { return !t.Runs(level) })
	return slices.MaxFunc(append(candidates, level), bySpecificity)
}
