package build

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"strings"

	"rcache/buildcache"
	"rcache/fetch"
	"rcache/internal/build/stage"
	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/verify"
)

// origin describes a node's build for its provenance.
func (b *Builder) origin(r *recipe.Recipe, node *spec.Node) (buildcache.Origin, error) {
	needs, err := stage.NeedsOf(b.Recipes, node, b.Lock.Nodes()...)
	if err != nil {
		return buildcache.Origin{}, err
	}
	origin := buildcache.Origin{Homepage: publicURL(r.Homepage), Archives: map[string]verify.Digest{}}
	origin.Builder, origin.Invocation = ciJob()
	if needs.Code != nil {
		origin.Sources = append(origin.Sources, fetched(buildcache.CodeResource, node.Name, *needs.Code))
	}
	for _, resource := range needs.Resources {
		origin.Sources = append(origin.Sources, fetched(buildcache.ExtraResource, resource.Name, resource.Source))
	}
	for _, patch := range needs.Patches {
		address := publicURL(patch.URL)
		origin.Sources = append(origin.Sources, buildcache.Source{
			Role: buildcache.PatchResource, Name: path.Base(cmp.Or(patch.Name, address, "patch")), URI: address,
			Digests: map[string]string{"sha256": patch.SHA256},
		})
	}
	for _, file := range r.Files {
		origin.Sources = append(origin.Sources, buildcache.Source{
			Role: buildcache.RecipeResource, Name: file.Module, Digests: map[string]string{"sha256": verify.Sum(file.Content).Hex()},
		})
	}
	for hash, entry := range b.knownEntries() {
		if archive, ok := entry.Blobs[buildcache.ArchiveBlob]; ok {
			origin.Archives[hash] = archive.Digest
		}
	}
	return origin, nil
}

func fetched(role buildcache.ResourceRole, name string, src fetch.Source) buildcache.Source {
	source := buildcache.Source{Role: role, Name: name, URI: publicURL(src.URL())}
	if digest, err := verify.ParseChecksum(src.Digest); err == nil {
		source.Digests = map[string]string{digest.Algorithm(): digest.Hex()}
	} else if src.Commit != "" {
		source.Digests = map[string]string{"gitCommit": src.Commit}
	}
	if src.Kind != fetch.Download && source.URI != "" { // as SPDX and SLSA spell a checkout
		source.URI = string(src.Kind) + "+" + source.URI
		if at := cmp.Or(src.Commit, src.Revision, src.Tag, src.Branch); at != "" {
			source.URI += "@" + url.PathEscape(at)
		}
	}
	return source
}

// publicURL returns "" for a path of this machine, and drops a user and a query, which may be secret.
func publicURL(address string) string {
	u, err := url.Parse(fetch.Redact(address))
	if err != nil || u.Host == "" || u.Scheme == "" || u.Scheme == "file" {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}

// ciJob names the pipeline and the job that rcache runs in, if it can tell.
func ciJob() (builder, invocation string) {
	github, env := publicURL(os.Getenv("GITHUB_SERVER_URL")), os.Getenv
	switch {
	case github != "" && env("GITHUB_RUN_ID") != "":
		return github + "/" + env("GITHUB_WORKFLOW_REF"),
			strings.Join([]string{github, env("GITHUB_REPOSITORY"), "actions/runs", env("GITHUB_RUN_ID"), "attempts", env("GITHUB_RUN_ATTEMPT")}, "/")
	case env("CI_JOB_URL") != "":
		return publicURL(env("CI_PROJECT_URL")), publicURL(env("CI_JOB_URL"))
	case env("SLURM_JOB_ID") != "":
		return "", "urn:slurm:" + url.PathEscape(env("SLURM_CLUSTER_NAME")) + ":" + url.PathEscape(env("SLURM_JOB_ID"))
	}
	return "", ""
}
