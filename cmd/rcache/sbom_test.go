package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"rcache/internal/testenv"
)

// officialSchemas compiles the schemas of SPDX and CycloneDX, from modules that carry copies.
func officialSchemas(t *testing.T) map[string]*jsonschema.Schema {
	download := func(module string) string {
		cmd := exec.Command("go", "mod", "download", "-json", module)
		cmd.Dir = t.TempDir()
		out, err := cmd.Output()
		var found struct{ Dir string }
		if err != nil || json.Unmarshal(out, &found) != nil {
			testenv.Missing(t, "cannot download %s: %v: %s", module, err, out)
		}
		return filepath.Join(found.Dir, "schema")
	}
	spdx := download("github.com/anchore/syft@v1.57.2")
	cycloneDX := download("github.com/CycloneDX/cyclonedx-go@v0.12.0")
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	const published = "http://cyclonedx.org/schema/"
	for name, file := range map[string]string{
		"bom-1.6.schema.json":  "bom-1.6.schema.json",
		"spdx.schema.json":     "spdx.schema.json",
		"jsf-0.82.schema.json": "jsf-0.82.schemax.json",
	} {
		text := surely(os.ReadFile(filepath.Join(cycloneDX, file)))
		schema := surely(jsonschema.UnmarshalJSON(strings.NewReader(string(text))))
		surely(0, compiler.AddResource(published+name, schema))
	}
	return map[string]*jsonschema.Schema{
		"spdx":      compiler.MustCompile(filepath.Join(spdx, "spdx-json", "spdx-schema-2.3.json")),
		"cyclonedx": compiler.MustCompile(published + "bom-1.6.schema.json"),
	}
}

const sbomRecipes = `
mkdir -p repo/packages/app repo/packages/lib repo/packages/tool env src
echo 'repo: {namespace: test}' > repo/repo.yaml
echo 'spack: {specs: [app],
  packages: {tool: {externals: [{spec: tool@9, prefix: /usr}], buildable: false}}}' > env/spack.yaml
echo one > src/file && tar czf lib-1.tar.gz src
printf -- '--- a/file\n+++ b/file\n@@ -1 +1 @@\n-one\n+two\n' > repo/packages/lib/two.patch
sum=$(sha256sum lib-1.tar.gz | cut -c1-64) && printf %s $sum > source-digest
folder=mirror/_source-cache/archive/$(echo $sum | cut -c1-2) && mkdir -p $folder && cp lib-1.tar.gz $folder/$sum.tar.gz
recipe() {
	install='    def install(self, spec, prefix): touch(prefix.file)'
	printf 'from spack.package import *\nclass %s(Package):\n%b\n%s\n' "$2" "$3" "$install" \
		> repo/packages/$1/package.py
}
recipe tool Tool '    has_code = False\n    version("9")'
recipe app App '    has_code = False\n    version("2.0-rc_1")\n    license("Free for <academic> use")
    depends_on("lib")\n    depends_on("tool", type="build")'
recipe lib Lib '    homepage = "https://example.org/a lib"
    url = "https://me:hunter2@example.org/lib-1.tar.gz?token=hunter2"
    version("1", sha256="'$sum'")\n    license("MIT OR Apache-2.0")\n    patch("two.patch")'
CI_PROJECT_URL=https://forge.example.org/stack CI_JOB_URL=https://forge.example.org/stack/-/jobs/7 \
	rcache build --offline --mirror mirror --repo repo -e env
rm -r repo
rcache install app
`

func TestBillsOfMaterialsPassTheirSchemasWithoutRecipes(t *testing.T) {
	t.Parallel()
	schemas := officialSchemas(t)
	u := bulkUser{T: t, dir: t.TempDir()}
	u.env = append(testenv.Home(t, u.dir), "SOURCE_DATE_EPOCH=1700000000")
	u.must(sbomRecipes)
	source := u.must("cat source-digest")
	holds := func(what, text string, facts ...string) {
		t.Helper()
		if i := slices.IndexFunc(facts, func(fact string) bool { return !strings.Contains(text, fact) }); i >= 0 {
			t.Errorf("%s lacks %q: %s", what, facts[i], text)
		}
		if strings.Contains(text, "hunter2") || strings.Contains(text, u.dir) {
			t.Errorf("%s has a secret or a local path: %s", what, text)
		}
	}
	for format, schema := range schemas {
		for _, subject := range []string{"app", "-e env", "--installed", "--installed app", "--build-deps app"} {
			command := "rcache sbom --json --format " + format + " " + subject
			text := u.must(command)
			if err := schema.Validate(surely(jsonschema.UnmarshalJSON(strings.NewReader(text)))); err != nil {
				t.Errorf("%s: %v", command, err)
			}
			holds(command, text, "pkg:generic/app@2.0-rc_1", "MIT OR Apache-2.0", "academic", source,
				"https://example.org/lib-1.tar.gz", "two.patch")
			if strings.Contains(text, "generic/tool@9") != strings.Contains(subject, "--build-deps") {
				t.Errorf("%s is wrong about the build tool: %s", command, text)
			}
		}
		if command := "rcache sbom --format " + format; u.must(command+" app") != u.must(command+" --installed app") {
			t.Errorf("%s: the cache and the tree give different documents", format)
		}
	}

	var lib struct {
		Subject []struct{ Digest struct{ SHA256 string } }
	}
	statement := u.must("rcache provenance --json lib")
	surely(0, json.Unmarshal([]byte(statement), &lib))
	holds("lib's provenance", statement, "urn:rcache:build:v1", source,
		`"role":"patch"`, `"role":"recipe"`, "stack/-/jobs/7", "startedOn")
	u.must("ls home/cache/rcache/v1/blobs/sha256/*/" + lib.Subject[0].Digest.SHA256)
	holds("app's provenance", u.must("rcache provenance --installed app"), lib.Subject[0].Digest.SHA256, "tool@9")

	u.must(`cd home/install/.rcache/installed; cp app-*/provenance lib-*/
		rcache sbom --installed 2>&1 | grep 'lib-.*provenance: digest mismatch'`)
}
