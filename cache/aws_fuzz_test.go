package cache

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzAWSSettingsAreReadOrNotQuoted(f *testing.F) {
	f.Add("[default]\nRegion = a # b\n[profile  site]\ns3 =\n  endpoint_url = https://x.test\n[services s]\n")
	f.Add("[site\naws_secret_access_key")
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config := awsConfig{}
		err := config.add(awsFile{path: path})
		if err != nil && err.Error() != path+" is not a valid AWS settings file" {
			t.Errorf("the error may quote a secret: %v", err)
		}
		for name := range config {
			if name != "" && !strings.HasPrefix(name, "profile ") && !strings.HasPrefix(name, "services ") {
				t.Errorf("a section is named %q", name)
			}
		}
	})
}

func FuzzSTSGivesWholeCredentialsOrAShortError(f *testing.F) {
	f.Add(http.StatusOK, []byte(`<A><AssumeRoleResult><Credentials><AccessKeyId>a</AccessKeyId>
		<SecretAccessKey>b</SecretAccessKey><Expiration>2030-01-01T00:00:00Z</Expiration>
		</Credentials></AssumeRoleResult></A>`))
	f.Add(http.StatusForbidden, []byte(`<A><Error><Code>Throttling</Code><Message>later</Message></Error></A>`))
	f.Fuzz(func(t *testing.T, status int, text []byte) {
		value, err := parseSTSAnswer(status, text)
		if err == nil && (status != http.StatusOK || value.AccessKeyID == "" || value.SecretAccessKey == "") {
			t.Errorf("it accepts %+v", value)
		}
		if err != nil && len([]rune(err.Error())) > 400 {
			t.Errorf("the error is long: %v", err)
		}
	})
}
