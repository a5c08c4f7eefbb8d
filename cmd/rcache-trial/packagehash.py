# Spack runs this as: spack python packagehash.py LOCK NAME=RECIPE...
# It prints the package hash that Spack gives each node of the lock, by the node's hash in the lock.
import json
import sys
import tempfile

import spack.environment
import spack.util.package_hash

lock, *pairs = sys.argv[1:]
recipes = dict(pair.split("=", 1) for pair in pairs)
hashes = {}
with tempfile.TemporaryDirectory() as folder:
    for node in spack.environment.create_in_dir(folder, init_file=lock).all_specs():
        if node.name in recipes:
            with open(recipes[node.name], "rb") as recipe:
                hashes[node.dag_hash()] = spack.util.package_hash.package_hash(node, source=recipe.read())
print(json.dumps(hashes))
