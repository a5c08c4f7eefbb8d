package interp_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var (
	generatedSeed  = flag.Uint64("generated.seed", 1, "seed of the expressions that are compared with CPython")
	generatedCount = flag.Int("generated.count", 2000, "expressions of each kind to compare with CPython")
)

// grammar maps a symbol to its expansions, in which "«name»" is another symbol.
// Below a certain depth only the first expansion is used, so it must not recur.
var grammar = map[string][]string{
	"small": strings.Fields("0 1 2 3 4 5 7 12 -1 -2 -3 -6 -20"),
	"int": strings.Fields(`«small» «small» 255 1000 -1234567 True False 2147483648 9007199254740993
		9223372036854775807 (-9223372036854775808) 18446744073709551616 -(10**25) 123456789012345678901234567890`),
	"float": strings.Fields(`0.0 -0.0 0.1 0.5 1.0 -1.5 2.5 2.675 99.995 1e-7 0.0001 123456.789 -9999999.5 1e15 1e16 1e22
		5e-324 1.7e308 float('inf') float('-inf') float('nan')`),
	"leaf":       {"(«int»)", "(«float»)"},
	"operator":   strings.Fields("+ - * / // % & | ^"),
	"comparison": strings.Fields("== != < <= > >="),
	"number": {
		"«leaf»", "«leaf»", "(«number» «operator» «number»)", "(«number» «operator» «number»)",
		"(-«number»)", "(~«number»)",
		"(«number» «comparison» «number»)", "(«number» ** «small»)", "(«number» << «small»)", "(«number» >> «small»)",
		"abs(«number»)", "int(«number»)", "float(«number»)", "round(«number»)", "round(«number», «small»)",
		"divmod(«number», «number»)[1]", "min(«number», «number»)", "pow(«int», «small», «int»)",
		"(«number» and «number»)",
	},
	"numeral": strings.Fields("0 1 7 _ - + . e 0x 0b f inf nan \\n 00"),
	"parsed": {
		"int('«numeral»«numeral»«numeral»')", "int('«numeral»«numeral»«numeral»', «small»)",
		"int('«numeral»«numeral»', 16)", "float('«numeral»«numeral»«numeral»')",
	},

	"ascii":  {"a", "a", "b", "B", "ab", " ", " ", ",", "-", "1", "_", `\t`, `\n`, `\r`, `\x1c`, `\'`, `\x00`, "", ""},
	"char":   {"«ascii»", "«ascii»", "«ascii»", "é", "Ж", "✓", "😀", `\xa0`, `\u2028`},
	"byte":   {"«ascii»", "«ascii»", `\xe9`, `\xa0`, `\x85`},
	"str":    {"'«char»«char»«char»«char»«char»«char»«char»'", "'«char»«char»'"},
	"sub":    {"'«char»'", "'«char»'", "'«char»«char»'"},
	"bytes":  {"b'«byte»«byte»«byte»«byte»«byte»«byte»'"},
	"bound":  {"«small»", "«small»", "None", "10**20"},
	"window": {"", "", ", «bound»", ", «bound», «bound»"},
	"plain": strings.Fields(`lower upper title capitalize swapcase strip lstrip rstrip split rsplit splitlines
		expandtabs isalpha isdigit isalnum isspace islower isupper istitle isascii`),
	"search": strings.Fields("find rfind index rindex count startswith endswith"),
	"cutter": strings.Fields("split rsplit partition rpartition strip lstrip rstrip removeprefix removesuffix"),
	"padder": strings.Fields("ljust rjust center zfill expandtabs splitlines"),
	"method": {
		"«str».«plain»()", "«str».«search»(«sub»«window»)", "«str».«cutter»(«sub»)", "«str».«padder»(«small»)",
		"«str».center(«small», «sub»)", "«str».split(«sub», «small»)",
		"«str».rsplit(None, «small»)", "«str».split(maxsplit=«small»)",
		"«str».replace(«sub», «sub», «small»)", "«sub».join(«str»)", "«str» «comparison» «str»", "«sub» in «str»",
		"«str».encode('ascii', 'backslashreplace')", "«str».isidentifier()", "«str».isprintable()", "ascii(«str»)",
		"«bytes».«plain»()", "«bytes».«search»(b'«byte»'«window»)",
		"«bytes».«cutter»(b'«byte»')", "«bytes».«padder»(«small»)",
		"«bytes».decode('utf-8', 'ignore')", "«bytes».replace(b'«byte»', b'«byte»')",
	},

	"list":     {"[]", "[«small»]", "[«small», «small», «small»]", "list(range(7))"},
	"sequence": {"«str»", "«bytes»", "«list»", "tuple(«list»)", "range(«small», «small», «small»)"},
	"key":      {"«small»", "«bound»:«bound»", "«bound»:«bound»:«small»", "::«small»"},
	"set":      {"set(«list»)", "frozenset(«list»)", "dict.fromkeys(«list»).keys()"},
	"container": {
		"«sequence»[«key»]", "«sequence»[«key»][«key»]",
		"«sequence» * «small»", "«small» * «sequence»", "«sequence» + «sequence»",
		"«sequence» «comparison» «sequence»", "«small» in «sequence»", "sorted(«sequence», reverse=«small»)",
		"list(reversed(«sequence»))", "«list».index(«small», «small», «small»)",
		"changed(«list», 'x[«key»] = «list»')", "changed(«list», 'del x[«key»]')",
		"changed(«list», 'x.insert(«small», 9)')",
		"changed(«list», 'x.pop(«small»)')", "sorted(«set» «operator» «set»)", "«set» «comparison» «set»",
	},

	"align":     {"", "", "", "<", ">", "^", "=", "*<", "é^", "0=", "0>"},
	"sign":      {"", "", "", "+", "-", " "},
	"flag":      {"", "", "", "#", "0", "#0"},
	"width":     {"", "", "1", "6", "8", "9", "13"},
	"group":     {"", "", "", ",", "_"},
	"precision": {"", "", "", ".0", ".1", ".3", ".17"},
	"verb":      {"", "", "d", "x", "X", "o", "b", "e", "E", "f", "F", "g", "G", "%", "n", "s"},
	"spec":      {"«align»«sign»«flag»«width»«group»«precision»«verb»"},
	"piece": {
		"{}", "{}", "{0}", "{1!r}", "{k}", "{k[0]}", "{0.real}", "{:{}}",
		"{{", "}}", "{", "}", "a", "{0:>4}", "{!s:^{w}}", "{2}",
	},
	"percent": {"%«sign»«flag»«width»«precision»«letter»", "%«letter»", "%%", "%*d", "%(k)s", "-"},
	"letter":  strings.Fields("s r a d i x X o e f g G"),
	"format": {
		"format(«leaf», '«spec»')", "format(«leaf», '«spec»')", "f'{«small»:«spec»}'",
		"format(«str», '«align»«flag»«width»«precision»')",
		"'«piece»«piece»«piece»'.format(«small», 3, k='é', w=5)",
		"'«percent»' % «leaf»", "'«percent»«percent»' % («small», «leaf»)",
		"'«percent»' % «str»", "'«percent»' % {'k': 1}",
	},
}

func expand(rng *rand.Rand, symbol *regexp.Regexp, name string, depth int) string {
	const maxDepth = 4
	options := grammar[name]
	if depth > maxDepth {
		options = options[:1]
	}
	return symbol.ReplaceAllStringFunc(options[rng.IntN(len(options))], func(ref string) string {
		return expand(rng, symbol, strings.Trim(ref, "«»"), depth+1)
	})
}

const generatedPrelude = `
def show(compute):
    try:
        print(repr(compute()))
    except Exception as e:
        print(type(e).__name__)

def changed(x, statement):
    exec(statement, {"x": x})
    return x
`

func TestGeneratedExpressionsAgreeWithCPython(t *testing.T) {
	symbol := regexp.MustCompile(`«\w+»`)
	for _, kind := range []string{"number", "parsed", "method", "container", "format"} {
		t.Run(kind, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(*generatedSeed, 0))
			exprs := make([]string, *generatedCount)
			var program strings.Builder
			program.WriteString(generatedPrelude)
			for i := range exprs {
				exprs[i] = expand(rng, symbol, kind, 0)
				fmt.Fprintf(&program, "show(lambda: %s)\n", exprs[i])
			}
			got, err := run(kind+".py", program.String(), testBudget)
			if err != nil {
				t.Fatal(backtrace(err))
			}
			compareLines(t, exprs, got, cpython(t, program.String(), "-"))
		})
	}
}

func compareLines(t *testing.T, exprs []string, got, want string) {
	t.Helper()
	const maxReports = 15
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	reports := 0
	for i, expr := range exprs {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s gives %s, but %s in CPython", expr, gotLines[i], wantLines[i])
			if reports++; reports == maxReports {
				return
			}
		}
	}
}
