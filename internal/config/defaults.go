package config

import (
	"strings"

	"rcache/internal/recipe"
)

// defaultProviders ranks providers as Spack 1.1 does. Virtuals with the same ranking share an item.
const defaultProviders = `
c,cxx,fortran=gcc,llvm,intel-oneapi-compilers  fortran-rt=gcc-runtime,intel-oneapi-runtime
libc=glibc,musl  libgfortran=gcc-runtime  libifcore=intel-oneapi-runtime  libllvm=llvm
golang=go,gcc  go-or-gccgo-bootstrap=go-bootstrap,gcc  java=openjdk,jdk  ziglang=zig  wasi-sdk=wasi-sdk-prebuilt
lua-lang=lua,lua-luajit-openresty,lua-luajit  luajit=lua-luajit-openresty,lua-luajit

awk=gawk  pkgconfig=pkgconf,pkg-config  qmake=qt-base,qt  xxd=xxd-standalone,vim  yacc=bison,byacc

mpi=openmpi,mpich  mpe=mpe2  armci=armcimpi  pbs=openpbs,torque  opencl=pocl  sycl=hipsycl  tbb=intel-tbb

blas=openblas,amdblis  lapack=openblas,amdlibflame  scalapack=netlib-scalapack,amdscalapack
flame=libflame,amdlibflame  fftw-api=fftw,amdfftw
mkl=intel-oneapi-mkl  ipp=intel-oneapi-ipp  daal=intel-oneapi-daal  onedal=intel-oneapi-dal

gl=glx,osmesa  glu=mesa-glu,openglu  libglx=mesa  jpeg=libjpeg-turbo,libjpeg  pil=py-pillow
xkbdata-api=xkeyboard-config,xkbdata

elf=elfutils  fuse=libfuse  iconv=libiconv  rpc=libtirpc  unwind=libunwind  uuid=util-linux-uuid,libuuid
szip=libaec,libszip  zlib-api=zlib-ng,zlib
mariadb-client=mariadb-c-client,mariadb  mysql-client=mysql,mariadb-c-client`

// systemOnly lists the packages that come with a system and cannot be built.
const systemOnly = `glibc musl egl  cce cray-fftw cray-libsci cray-mpich cray-mvapich2 cray-pmi
fj fujitsu-mpi fujitsu-ssl2  essl spectrum-mpi xl  hpcx-mpi mpt`

// defaultInspections lists the folders of a prefix that go on search paths.
const defaultInspections = `./bin=PATH ./man=MANPATH ./share/man=MANPATH ./share/aclocal=ACLOCAL_PATH
./lib/pkgconfig=PKG_CONFIG_PATH ./lib64/pkgconfig=PKG_CONFIG_PATH ./share/pkgconfig=PKG_CONFIG_PATH
./=CMAKE_PREFIX_PATH`

// defaults returns the lowest scope, so that "providers::" replaces it as it does in Spack.
func defaults() *value {
	pos := recipe.Pos{File: "default configuration"}
	object := func(key string, v *value) *value {
		return &value{kind: mapping, entries: []entry{{key: key, value: v, pos: pos}}, pos: pos}
	}
	list := func(names string) *value {
		v := &value{kind: sequence, pos: pos}
		for name := range strings.SplitSeq(names, ",") {
			v.items = append(v.items, &value{text: name, pos: pos})
		}
		return v
	}
	providers := &value{kind: mapping, pos: pos}
	for item := range strings.FieldsSeq(defaultProviders) {
		virtuals, ranking, _ := strings.Cut(item, "=")
		for virtual := range strings.SplitSeq(virtuals, ",") {
			providers.entries = append(providers.entries, entry{key: virtual, value: list(ranking), pos: pos})
		}
	}
	packages := object("all", object("providers", providers))
	iconv := entry{key: "iconv", value: object("prefer", list("libiconv")), pos: pos}
	packages.entries = append(packages.entries, iconv)
	for name := range strings.FieldsSeq(systemOnly) {
		unbuildable := object("buildable", &value{text: "false", tag: "!!bool", pos: pos})
		packages.entries = append(packages.entries, entry{key: name, value: unbuildable, pos: pos})
	}
	inspections := &value{kind: mapping, pos: pos}
	for item := range strings.FieldsSeq(defaultInspections) {
		folder, variable, _ := strings.Cut(item, "=")
		inspections.entries = append(inspections.entries, entry{key: folder, value: list(variable), pos: pos})
	}
	defaultSet := object(DefaultModuleSet, object(Lmod, object("hierarchy", list("mpi"))))
	modules := merge(object("prefix_inspections", inspections), defaultSet, "")
	return merge(object("packages", packages), object("modules", modules), "")
}
