"""Build systems that are known here only by what they declare.

That is enough to read, resolve and mirror their packages. The public
repository has the classes that build them, and takes precedence.
"""

from spack.package import *


def refuse(pkg):
    raise InstallError(
        f"{pkg.name} is based on {pkg.build_system_class}, which rcache cannot build by itself; "
        "put the public repository below this one with 'rcache repo add --public' or --repo"
    )


class OutlineBuilder(BuilderWithDefaults):
    phases = ("prepare",)

    def prepare(self, pkg, spec, prefix):
        refuse(pkg)


class OutlinePackage(Package):
    """For base classes that build through the generic system."""

    @run_before("install")
    def prepare(self):
        refuse(self)


def on_mirrors(attribute, *hosts):
    """A urls property: the path in the named attribute, on each host."""
    return property(lambda self: [host + getattr(self, attribute).lstrip("/") for host in hosts])


def derived(attribute, template):
    """A class property that fills a template from another attribute, or is None without it."""

    def get(cls):
        value = getattr(cls, attribute)
        return template.format(value, project=value.split("/")[0]) if value else None

    return classproperty(get)
