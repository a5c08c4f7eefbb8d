package downloads

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"rcache/internal/build/downloads/proxy"
)

// This file tells a build's tools of its proxy. Each has its own way to be told.

// The files in a stage's folder of downloads.
const (
	certificateFile = "authority.pem"
	trustStoreFile  = "authority.p12"
	wgetFile        = "wgetrc"
)

func proxyVariables(stage, host string, set func(value string, names ...string)) {
	address := "http://" + net.JoinHostPort(host, proxy.Port)
	set(address, "http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
	// A machine's own settings of npm and pip count for more than the usual variables.
	set(address, "npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY")
	set(filepath.Join(stage, folder, certificateFile),
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
		"NODE_EXTRA_CA_CERTS", "npm_config_cafile", "CARGO_HTTP_CAINFO")
	set(filepath.Join(stage, folder, wgetFile), "WGETRC")
	set(strings.Join(javaOptions(stage, host), " "), "JAVA_TOOL_OPTIONS")
}

func javaOptions(stage, host string) []string {
	return []string{
		"-Dhttp.proxyHost=" + host, "-Dhttp.proxyPort=" + proxy.Port,
		"-Dhttps.proxyHost=" + host, "-Dhttps.proxyPort=" + proxy.Port, "-Dhttp.nonProxyHosts=",
		"-Djavax.net.ssl.trustStore=" + filepath.Join(stage, folder, trustStoreFile),
		"-Djavax.net.ssl.trustStorePassword=" + pkcs12.DefaultPassword,
		"-Duser.home=" + filepath.Join(stage, "home"), // Java does not read HOME
	}
}

// mavenSettings are needed since Maven 3.9, which does not read Java's options.
const mavenSettings = `<settings><proxies>
<proxy><id>http</id><protocol>http</protocol><host>%[1]s</host><port>%[2]s</port></proxy>
<proxy><id>https</id><protocol>https</protocol><host>%[1]s</host><port>%[2]s</port></proxy>
</proxies></settings>
`

func writeProxySettings(build Build, authority *x509.Certificate) error {
	// Every Java since 8 reads this kind of store. It holds nothing secret.
	trustStore, err := pkcs12.Legacy.EncodeTrustStore([]*x509.Certificate{authority}, pkcs12.DefaultPassword)
	if err != nil {
		return err
	}
	var bazel strings.Builder // it starts its own Java without JAVA_TOOL_OPTIONS
	for _, option := range javaOptions(build.SeenAs, build.ProxyHost) {
		fmt.Fprintf(&bazel, "startup --host_jvm_args=%q\n", option)
	}
	seenAs := filepath.Join(build.SeenAs, folder, certificateFile)
	files := map[string][]byte{
		folder + "/" + certificateFile: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Raw}),
		folder + "/" + trustStoreFile:  trustStore,
		folder + "/" + wgetFile:        []byte("ca_certificate = " + seenAs + "\n"),
		"home/.m2/settings.xml":        fmt.Appendf(nil, mavenSettings, build.ProxyHost, proxy.Port),
		"home/.bazelrc":                []byte(bazel.String()),
	}
	for name, content := range files {
		if err := writeFile(filepath.Join(build.Stage, name), content); err != nil {
			return err
		}
	}
	return nil
}
