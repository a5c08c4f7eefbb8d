package target

import (
	"slices"
	"strings"
	"sync"
)

const (
	amd     = "AuthenticAMD"
	apple   = "Apple"
	arm     = "ARM"
	cavium  = "Cavium"
	fujitsu = "Fujitsu"
	ibm     = "IBM"
	intel   = "GenuineIntel"
)

type catalog struct {
	targets []*Target
	byName  map[string]*Target
}

// Names, parents, vendors and features enter the DAG hash, so they are those of Spack 1.1.
var table = sync.OnceValue(func() *catalog {
	c := &catalog{byName: map[string]*Target{}}
	c.addLevels()
	c.addIntel()
	c.addAMD()
	c.addPower()
	c.addArm()
	for _, family := range []string{"arm", "ppc", "ppcle", "sparc", "sparc64", "riscv64"} {
		c.add(family, GenericVendor, "", "")
	}
	c.add("u74mc", "SiFive", "riscv64", "")
	return c
})

// add defines a target that has the features of its parents and some more.
func (c *catalog) add(name, vendor, parents, features string) *Target {
	t := &Target{Name: name, Vendor: vendor, Features: strings.Fields(features)}
	for parent := range strings.FieldsSeq(parents) {
		t.Parents = append(t.Parents, c.byName[parent])
	}
	t.ancestors = slices.Clone(t.Parents)
	for _, parent := range t.Parents {
		t.Features = append(t.Features, parent.Features...)
		for _, ancestor := range parent.ancestors {
			if !slices.Contains(t.ancestors, ancestor) {
				t.ancestors = append(t.ancestors, ancestor)
			}
		}
	}
	slices.Sort(t.Features)
	t.Features = slices.Compact(t.Features)
	c.targets = append(c.targets, t)
	c.byName[name] = t
	return t
}

// use records the options that GCC and Clang take from the given releases on.
// Calls go from old to new, and "" leaves a compiler out.
func (t *Target) use(flags, gcc, clang string) *Target {
	if gcc != "" {
		t.gcc = append(t.gcc, tuning{gcc, flags})
	}
	if clang != "" {
		t.clang = append(t.clang, tuning{clang, flags})
	}
	return t
}

func (t *Target) part(id string) *Target {
	t.CPUPart = id
	return t
}

func march(cpu string) string   { return "-march=" + cpu + " -mtune=" + cpu }
func mcpu(cpu string) string    { return "-mcpu=" + cpu + " -mtune=" + cpu }
func untuned(isa string) string { return "-march=" + isa + " -mtune=generic" }

func (c *catalog) addLevels() {
	v2 := untuned("x86-64") + " -mcx16 -msahf -mpopcnt -msse3 -msse4.1 -msse4.2 -mssse3"
	v3 := v2 + " -mavx -mavx2 -mbmi -mbmi2 -mf16c -mfma -mlzcnt -mmovbe -mxsave"
	v4 := v3 + " -mavx512f -mavx512bw -mavx512cd -mavx512dq -mavx512vl"
	c.add("x86", GenericVendor, "", "")
	c.add("x86_64", GenericVendor, "", "").use(march("x86-64"), "0", "").use(untuned("x86-64"), "4.2", "0")
	c.add("x86_64_v2", GenericVendor, "x86_64", "cx16 lahf_lm mmx popcnt sse sse2 sse3 sse4_1 sse4_2 ssse3").
		use(v2, "4.6", "3.9").use(untuned("x86-64-v2"), "11.1", "12")
	c.add("x86_64_v3", GenericVendor, "x86_64_v2", "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave").
		use(v3, "4.8", "3.9").use(untuned("x86-64-v3"), "11.1", "12")
	c.add("x86_64_v4", GenericVendor, "x86_64_v3", "avx512bw avx512cd avx512dq avx512f avx512vl").
		use(v4, "6", "3.9").use(untuned("x86-64-v4"), "11.1", "12")
}

func (c *catalog) addIntel() {
	c.add("i686", intel, "x86", "")
	c.add("pentium2", intel, "i686", "mmx")
	c.add("pentium3", intel, "pentium2", "sse")
	c.add("pentium4", intel, "pentium3", "sse2")
	c.add("prescott", intel, "pentium4", "sse3")
	c.add("nocona", intel, "x86_64", "mmx sse sse2 sse3").use(march("nocona"), "4.0.4", "3.9")
	c.add("core2", intel, "nocona", "ssse3").use(march("core2"), "4.3", "3.9")
	c.add("nehalem", intel, "core2 x86_64_v2", "").use(march("corei7"), "4.6", "").use(march("nehalem"), "4.9", "3.9")
	c.add("westmere", intel, "nehalem", "aes pclmulqdq").use(march("westmere"), "4.9", "3.9")
	c.add("sandybridge", intel, "westmere", "avx").
		use(march("corei7-avx"), "4.6", "").use(march("sandybridge"), "4.9", "3.9")
	c.add("ivybridge", intel, "sandybridge", "f16c rdrand").
		use(march("core-avx-i"), "4.6", "").use(march("ivybridge"), "4.9", "3.9")
	c.add("haswell", intel, "ivybridge x86_64_v3", "").
		use(march("core-avx2"), "4.8", "").use(march("haswell"), "4.9", "3.9")
	c.add("broadwell", intel, "haswell", "adx rdseed").use(march("broadwell"), "4.9", "3.9")
	c.add("skylake", intel, "broadwell", "clflushopt xsavec xsaveopt").use(march("skylake"), "6", "3.9")
	c.add("mic_knl", intel, "broadwell", "avx512cd avx512er avx512f avx512pf").use(march("knl"), "5.1", "3.9")
	c.add("skylake_avx512", intel, "skylake x86_64_v4", "clwb").use(march("skylake-avx512"), "6", "3.9")
	c.add("cannonlake", intel, "skylake", "avx512bw avx512cd avx512dq avx512f avx512ifma avx512vbmi avx512vl sha_ni").
		use(march("cannonlake"), "8", "3.9")
	c.add("cascadelake", intel, "skylake_avx512", "avx512_vnni").use(march("cascadelake"), "9", "8")
	const icelake = "avx512_bitalg avx512_vbmi2 avx512_vpopcntdq gfni rdpid vaes vpclmulqdq"
	c.add("icelake", intel, "cascadelake cannonlake", icelake).
		use(march("icelake"), "", "6").use(march("icelake-client"), "8", "7")
	const sapphirerapids = "amx_bf16 amx_int8 amx_tile avx512_bf16 cldemote movdir64b movdiri serialize waitpkg"
	c.add("sapphirerapids", intel, "icelake", sapphirerapids).
		use(march("sapphirerapids"), "11", "12")
}

func (c *catalog) addAMD() {
	const avx512 = " -mavx512f -mavx512dq -mavx512ifma -mavx512cd -mavx512bw -mavx512vl -mavx512vbmi " +
		"-mavx512vbmi2 -mavx512vnni -mavx512bitalg"
	c.add("k10", amd, "x86_64", "3dnow 3dnowext abm cx16 mmx sse sse2 sse4a").use(march("amdfam10"), "4.3", "3.9")
	c.add("bulldozer", amd, "x86_64_v2", "abm aes avx fma4 pclmulqdq sse4a xop xsave").
		use(march("bdver1"), "4.7", "3.9")
	c.add("piledriver", amd, "bulldozer", "bmi1 f16c fma tbm").use(march("bdver2"), "4.7", "3.9")
	c.add("steamroller", amd, "piledriver", "fsgsbase").use(march("bdver3"), "4.8", "3.9")
	c.add("excavator", amd, "steamroller x86_64_v3", "").use(march("bdver4"), "4.9", "3.9")
	c.add("zen", amd, "x86_64_v3", "aes clflushopt clzero fsgsbase pclmulqdq rdseed sse4a xsavec xsaveopt").
		use(march("znver1"), "6", "4")
	c.add("zen2", amd, "zen", "clwb").use(march("znver2"), "9", "9")
	c.add("zen3", amd, "zen2", "pku vaes vpclmulqdq").use(march("znver3"), "10.3", "12")
	const zen4 = "avx512_bf16 avx512_bitalg avx512_vbmi2 avx512_vnni avx512_vpopcntdq avx512ifma " +
		"avx512vbmi flush_l1d gfni"
	c.add("zen4", amd, "zen3 x86_64_v4", zen4).
		use(march("znver3")+avx512, "10.3", "12").use(march("znver4"), "12.3", "16")
	c.add("zen5", amd, "zen4", "avx512_vp2intersect avx_vnni ibrs_enhanced movdir64b movdiri tsc_adjust").
		use(march("znver5"), "14.1", "19.1")
}

func (c *catalog) addPower() {
	c.add("ppc64", GenericVendor, "", "").use(mcpu("powerpc64"), "0", "").use(mcpu("ppc64"), "", "0")
	c.add("ppc64le", GenericVendor, "", "").use(mcpu("powerpc64le"), "4.8", "").use(mcpu("ppc64le"), "", "0")
	c.add("power7", ibm, "ppc64", "").use(mcpu("power7"), "4.4", "3.9").Generation = 7
	for _, line := range []struct{ suffix, parent string }{{"", "power7"}, {"le", "ppc64le"}} {
		c.add("power8"+line.suffix, ibm, line.parent, "").use(mcpu("power8"), "4.8", "3.9").Generation = 8
		c.add("power9"+line.suffix, ibm, "power8"+line.suffix, "").use(mcpu("power9"), "6", "3.9").Generation = 9
		c.add("power10"+line.suffix, ibm, "power9"+line.suffix, "").use(mcpu("power10"), "11.1", "11").Generation = 10
	}
}

// A compiler that is too old to name an Arm core gets the core's instruction set instead.
func (c *catalog) addArm() {
	const (
		base = "aes asimd cpuid crc32 evtstrm fp pmull sha1 sha2"
		v9   = "asimdfhm bf16 dcpodp fcma flagm flagm2 frint i8mm ilrcpc jscvt sb sha3 sha512 sve sve2 " +
			"svebf16 svei8mm uscat"
	)
	c.add("aarch64", GenericVendor, "", "").use(untuned("armv8-a"), "4.8", "0")
	c.add("armv8.1a", GenericVendor, "aarch64", "").use(untuned("armv8.1-a"), "5", "0")
	c.add("armv8.2a", GenericVendor, "armv8.1a", "").use(untuned("armv8.2-a"), "6", "0")
	c.add("armv8.3a", GenericVendor, "armv8.2a", "").use(untuned("armv8.3-a"), "6", "6")
	c.add("armv8.4a", GenericVendor, "armv8.3a", "").use(untuned("armv8.4-a"), "8", "8")
	c.add("armv8.5a", GenericVendor, "armv8.4a", "").use(untuned("armv8.5-a"), "9", "11")
	c.add("armv8.6a", GenericVendor, "armv8.5a", "").use(untuned("armv8.6-a"), "10.1", "11")
	c.add("armv9.0a", GenericVendor, "armv8.5a", "").use(untuned("armv9-a"), "12", "14")
	c.add("thunderx2", cavium, "armv8.1a", base+" asimdrdm atomics").part("0x0af").
		use("-march=armv8-a", "4.8", "3.9").use("-mcpu=thunderx2t99", "7", "5")
	const a64fx = "asimd asimdhp asimdrdm atomics cpuid crc32 dcpop evtstrm fcma fp fphp sha1 sha2 sve"
	c.add("a64fx", fujitsu, "armv8.2a", a64fx).part("0x001").
		use("-march=armv8-a", "4.8", "3.9").use("-march=armv8.2-a+crc+sha2+fp16+sve", "8", "5").
		use("-mcpu=a64fx -msve-vector-bits=512", "10.3", "").use("-mcpu=a64fx", "", "11")
	c.add("cortex_a72", arm, "aarch64", base).part("0xd08").
		use("-march=armv8-a", "4.8", "").use("-mcpu=cortex-a72", "6", "3.9")
	c.add("neoverse_n1", arm, "cortex_a72 armv8.2a", "asimddp asimdhp asimdrdm atomics dcpop fphp lrcpc").part("0xd0c").
		use("-march=armv8-a", "4.8", "3.9").use("-march=armv8.2-a+fp16", "7", "5").use("-mcpu=neoverse-n1", "9", "10")
	const neoverseV1 = "asimdfhm bf16 dcpodp dgh dit fcma flagm i8mm ilrcpc jscvt rng sha3 sha512 " +
		"sve svebf16 svei8mm uscat"
	c.add("neoverse_v1", arm, "neoverse_n1 armv8.4a", neoverseV1).part("0xd40").
		use("-march=armv8-a", "4.8", "3.9").use("-march=armv8.4-a+sve", "8", "11").
		use("-mcpu=neoverse-v1", "10.3", "12")
	c.add("neoverse_v2", arm, "neoverse_n1 armv9.0a", v9).part("0xd4f").
		use("-march=armv8-a", "4.8", "").use("-march=armv8.5-a+sve", "9", "9").use("-mcpu=neoverse-v2", "12.3", "16")
	c.add("neoverse_n2", arm, "neoverse_n1 armv9.0a", v9).part("0xd49").
		use("-march=armv8-a", "4.8", "").use("-march=armv8.5-a+sve", "9", "9").use("-mcpu=neoverse-n2", "11", "16")
	const m1 = "asimddp asimdfhm asimdhp asimdrdm atomics dcpodp dcpop dit fcma flagm flagm2 fphp " +
		"frint ilrcpc jscvt lrcpc paca pacg sb sha3 sha512 ssbs uscat"
	c.add("m1", apple, "armv8.4a", base+" "+m1).part("0x022").
		use(untuned("armv8.4-a"), "8", "9").use("-mcpu=apple-m1", "", "13")
	c.add("m2", apple, "m1 armv8.5a", "bf16 bti ecv i8mm").part("0x032").
		use(untuned("armv8.5-a"), "9", "9").use("-mcpu=apple-m2", "", "16")
	c.add("m3", apple, "m2 armv8.6a", "").part("Unknown").
		use(untuned("armv8.5-a"), "9", "9").use("-mcpu=apple-m3", "", "18")
	c.add("m4", apple, "m3 armv8.6a", "sme sme2").part("Unknown").
		use(untuned("armv8.5-a"), "9", "9").use("-mcpu=apple-m4", "", "19")
}
