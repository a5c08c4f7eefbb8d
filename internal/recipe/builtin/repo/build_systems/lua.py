from spack.package import *

from ._outline import OutlineBuilder


class LuaPackage(PackageBase):
    """A Lua rock."""

    build_system("lua")
    build_system_class = "LuaPackage"
    default_buildsystem = "lua"

    with when("build_system=lua"):
        depends_on("lua-lang")

    list_depth = 1


@register_builder("lua")
class LuaBuilder(OutlineBuilder):
    pass
