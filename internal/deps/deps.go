// Package deps keeps the module's libraries in go.mod until their first use.
package deps

import (
	_ "github.com/agnivade/levenshtein"
	_ "github.com/dlclark/regexp2/v2"
	_ "github.com/dustin/go-humanize"
	_ "github.com/jlaffaye/ftp"
	_ "github.com/klauspost/compress/zstd"
	_ "github.com/klauspost/cpuid/v2"
	_ "github.com/mikelolasagasti/xz"
	_ "github.com/minio/minio-go/v7"
	_ "github.com/rogpeppe/go-internal/testscript"
	_ "github.com/sigstore/sigstore/pkg/cryptoutils"
	_ "github.com/sigstore/sigstore/pkg/signature"
	_ "github.com/spf13/cobra"
	_ "github.com/vbauerster/mpb/v8"
	_ "go.yaml.in/yaml/v3"
	_ "golang.org/x/sync/errgroup"
	_ "golang.org/x/sys/unix"
	_ "golang.org/x/term"
	_ "golang.org/x/text/encoding/unicode"
	_ "pgregory.net/rapid"
)
