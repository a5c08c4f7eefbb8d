package build

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"

	"rcache/buildcache/provenance"
	"rcache/fetch"
	"rcache/internal/build/stage"
	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/verify"
)

// origin describes a node's build for its provenance.
func (b *Builder) origin(r *recipe.Recipe, node *spec.Node) (provenance.Origin, error) {
	needs, err := stage.NeedsOf(b.Plan.Recipes, node, b.Plan.Whole()...)
	if err != nil {
		return provenance.Origin{}, err
	}
	origin := provenance.Origin{Homepage: publicURL(r.Homepage)}
	origin.Builder, origin.Invocation = ciJob()
	if needs.Code != nil {
		origin.Materials = append(origin.Materials, fetched(provenance.Code, node.Name, *needs.Code))
	}
	for _, resource := range needs.Resources {
		origin.Materials = append(origin.Materials, fetched(provenance.Extra, resource.Name, resource.Source))
	}
	for _, patch := range needs.Patches {
		address := publicURL(patch.URL)
		origin.Materials = append(origin.Materials, provenance.Material{
			Role:    provenance.Patch,
			Name:    path.Base(cmp.Or(patch.Name, address, "patch")),
			URI:     address,
			Digests: map[string]string{"sha256": patch.SHA256},
		})
	}
	for _, file := range r.Files {
		origin.Materials = append(origin.Materials, provenance.Material{
			Role:    provenance.Recipe,
			Name:    file.Module,
			Digests: map[string]string{"sha256": verify.Sum(file.Content).Hex()},
		})
	}
	return origin, nil
}

func fetched(role provenance.Role, name string, src fetch.Source) provenance.Material {
	source := provenance.Material{Role: role, Name: name, URI: publicURL(src.URL())}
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
	env := os.Getenv
	github := publicURL(env("GITHUB_SERVER_URL"))
	switch {
	case github != "" && env("GITHUB_RUN_ID") != "":
		run := fmt.Sprintf("%s/%s/actions/runs/%s/attempts/%s",
			github, env("GITHUB_REPOSITORY"), env("GITHUB_RUN_ID"), env("GITHUB_RUN_ATTEMPT"))
		return github + "/" + env("GITHUB_WORKFLOW_REF"), run
	case env("CI_JOB_URL") != "":
		return publicURL(env("CI_PROJECT_URL")), publicURL(env("CI_JOB_URL"))
	case env("SLURM_JOB_ID") != "":
		return "", "urn:slurm:" + url.PathEscape(env("SLURM_CLUSTER_NAME")) + ":" + url.PathEscape(env("SLURM_JOB_ID"))
	}
	return "", ""
}
