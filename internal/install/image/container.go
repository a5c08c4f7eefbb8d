package image

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/spec/target"
)

// usualPath is what container engines take if an image sets none.
const usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A container is an image whose layers are in the scratch folder.
type container struct {
	config oci.Image
	layers []layer
}

func (m *making) makeContainer(ctx context.Context, args []string) (*Result, error) {
	var to *repository
	if isInRegistry(m.Output) {
		var err error
		if to, err = openRepository(m.w, m.Output); err != nil {
			return nil, err
		}
	}
	image, err := m.startFromBase(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.fill(ctx, args); err != nil {
		return nil, err
	}
	task := m.w.Progress().Start("pack "+m.Output, 0)
	defer task.Done()
	if err := m.addTree(ctx, image); err != nil {
		return nil, err
	}
	config, err := json.Marshal(image.config)
	if err != nil {
		return nil, err
	}
	result := &Result{Image: m.Output, Packages: len(m.staged.Items), Layers: len(image.layers)}
	var layers []oci.Descriptor
	for _, l := range image.layers {
		layers = append(layers, l.Descriptor)
		result.Size += l.Size
	}
	manifest := cache.ImageManifest(content.NewDescriptorFromBytes(oci.MediaTypeImageConfig, config), layers)
	result.Digest = digest.FromBytes(manifest).String()
	if to != nil {
		return result, m.push(ctx, to, image, config, manifest, result)
	}
	result.Size, _, err = m.publishFile(func(draft *os.File) error {
		return m.writeArchive(draft, image, config, manifest)
	})
	return result, err
}

// platform is that of the packages.
func (m *making) platform() oci.Platform {
	return oci.Platform{OS: "linux", Architecture: target.ImageArchitecture(m.staged.Roots[0].Arch.Target)}
}

// addTree gives an image the layers of the staged tree, and its run environment.
func (m *making) addTree(ctx context.Context, image *container) error {
	const leastRoom = 2
	plans := planLayers(m.staged.Items, max(mostLayers-len(image.layers), leastRoom))
	layers, errs := parallel.Attempt(m.w.Options.Jobs, plans, func(plan layerPlan) (layer, error) {
		return m.writeLayer(ctx, plan)
	})
	created := m.created()
	// Engines pair the steps of a history with the layers, so it is whole or absent.
	hasHistory := len(image.config.History) > 0 || len(image.layers) == 0
	for i, l := range layers {
		if errs[i] != nil {
			return errs[i]
		}
		image.layers = append(image.layers, l)
		image.config.RootFS.DiffIDs = append(image.config.RootFS.DiffIDs, l.plain)
		if hasHistory {
			step := oci.History{Created: &created, CreatedBy: "rcache", Comment: l.comment}
			image.config.History = append(image.config.History, step)
		}
	}
	image.config.Created = &created

	env := runenv.Parse(image.config.Config.Env)
	if env["PATH"] == "" {
		env["PATH"] = usualPath
	}
	if err := m.staged.Environment(ctx, env); err != nil {
		return err
	}
	image.config.Config.Env = slices.Sorted(slices.Values(env.List()))
	return nil
}

func blobPath(sum digest.Digest) string {
	return path.Join(oci.ImageBlobsDir, sum.Algorithm().String(), sum.Encoded())
}

// writeArchive writes an OCI layout as a tar file. It also has the list that docker load reads.
func (m *making) writeArchive(to *os.File, image *container, config, manifest []byte) error {
	self := content.NewDescriptorFromBytes(oci.MediaTypeImageManifest, manifest)
	self.Annotations = map[string]string{oci.AnnotationRefName: "latest"}
	index := oci.Index{MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{self}}
	index.SchemaVersion = 2
	forDocker := struct {
		Config string
		Layers []string
	}{Config: blobPath(digest.FromBytes(config))}
	for _, l := range image.layers {
		forDocker.Layers = append(forDocker.Layers, blobPath(l.Digest))
	}
	// Texts and numbers always encode.
	indexText, _ := json.Marshal(index)
	dockerText, _ := json.Marshal(forDocker)

	archive := tar.NewWriter(disk.Writer(to))
	// Without these, skopeo gives the folders to root, which fails for any other user.
	for _, folder := range []string{oci.ImageBlobsDir, path.Dir(forDocker.Config)} {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o755, ModTime: m.created()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	add := func(name string, size int64, data io.Reader) error {
		header := &tar.Header{Name: name, Size: size, Mode: 0o644, ModTime: m.created()}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(archive, data)
		return err
	}
	for _, file := range [][2]string{
		{oci.ImageLayoutFile, fmt.Sprintf(`{"imageLayoutVersion":%q}`, oci.ImageLayoutVersion)},
		{oci.ImageIndexFile, string(indexText)},
		{"manifest.json", "[" + string(dockerText) + "]"},
		{blobPath(self.Digest), string(manifest)},
		{forDocker.Config, string(config)},
	} {
		if err := add(file[0], int64(len(file[1])), strings.NewReader(file[1])); err != nil {
			return err
		}
	}
	for i, l := range image.layers {
		if slices.Contains(forDocker.Layers[:i], blobPath(l.Digest)) {
			continue // a base may have a layer twice
		}
		err := withFile(l.path, func(file *os.File) error { return add(blobPath(l.Digest), l.Size, file) })
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func withFile(path string, use func(*os.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}
