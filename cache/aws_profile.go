package cache

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"
)

// An awsSection holds the settings of one section. A nested one has a name such as "s3.endpoint_url".
type awsSection map[string]string

// awsConfig holds the sections of AWS's settings files, by their kind and name, as in "profile site".
type awsConfig map[string]awsSection

// An awsProfile is a profile together with the sections that it may refer to.
type awsProfile struct {
	name     string
	settings awsSection
	config   awsConfig
}

// An awsFile is a file that may hold profiles.
type awsFile struct {
	path  string
	named bool // The user chose it, so it must not be passed over.
}

// awsFiles returns the files that hold profiles. The later one wins.
func awsFiles() []awsFile {
	return []awsFile{
		findAWSFile("AWS_CONFIG_FILE", "config"),
		findAWSFile("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
	}
}

func findAWSFile(variable, usualName string) awsFile {
	if path := os.Getenv(variable); path != "" {
		return awsFile{path: path, named: true}
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return awsFile{}
	}
	return awsFile{path: filepath.Join(home, ".aws", usualName)}
}

// loadProfile reads a profile from the files as they are now. Only the default one may be absent.
func loadProfile(name string) (awsProfile, error) {
	config := awsConfig{"profile default": {}}
	for _, file := range awsFiles() {
		if err := config.add(file); err != nil {
			return awsProfile{}, err
		}
	}
	return config.profile(name)
}

func (c awsConfig) add(file awsFile) error {
	text, err := os.ReadFile(file.path)
	// After sudo, or in a container, the home is often another user's.
	foreignHome := errors.Is(err, fs.ErrPermission) && !file.named
	if isMissing(err) || foreignHome {
		return nil
	}
	if err != nil {
		return err
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true, AllowNestedValues: true}, text)
	if err != nil { // The error quotes the line, which may be a secret.
		return fmt.Errorf("%s is not a valid AWS settings file", file.path)
	}
	for _, section := range parsed.Sections() {
		words := strings.Fields(section.Name())
		if len(words) == 1 || len(words) > 1 && words[0] != "profile" && words[0] != "services" {
			words = append([]string{"profile"}, words...)
		}
		name := strings.Join(words, " ")
		if c[name] == nil {
			c[name] = awsSection{}
		}
		c[name].add(section.Keys())
	}
	return nil
}

func (s awsSection) add(keys []*ini.Key) {
	for _, key := range keys {
		s[strings.ToLower(key.Name())] = key.Value()
		for _, line := range key.NestedValues() {
			name, value, _ := strings.Cut(line, "=")
			s[key.Name()+"."+strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
}

func (c awsConfig) profile(name string) (awsProfile, error) {
	settings, ok := c["profile "+name]
	if !ok {
		return awsProfile{}, fmt.Errorf("there is no AWS profile %q in ~/.aws/config or ~/.aws/credentials", name)
	}
	return awsProfile{name, settings, c}, nil
}

// isOn reads a switch that the environment can set too, under its name in capitals after "AWS_".
func (p awsProfile) isOn(setting string) bool {
	value := cmp.Or(os.Getenv("AWS_"+strings.ToUpper(setting)), p.settings[setting])
	return strings.EqualFold(value, "true")
}

// endpoint returns the URL that the environment or the profile gives a service,
// or "" for Amazon's own. The order is that of AWS's guide to service-specific endpoints.
func (p awsProfile) endpoint(service string) (string, error) {
	if p.isOn("ignore_configured_endpoint_urls") {
		return "", nil
	}
	fromEnvironment := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), os.Getenv("AWS_ENDPOINT_URL"))
	if fromEnvironment != "" {
		return fromEnvironment, nil
	}
	name := p.settings["services"]
	services, ok := p.config["services "+name]
	if name != "" && !ok {
		return "", fmt.Errorf("the AWS profile %q names the services section %q, which does not exist", p.name, name)
	}
	// Many sites' guides nest the setting in the profile itself, for a plugin of AWS's command.
	nested := service + ".endpoint_url"
	return cmp.Or(services[nested], p.settings[nested], p.settings["endpoint_url"]), nil
}
