package buildcache

// Landmark is an object that every cache has once something was pushed to it.
// Give it to cache.Open, so that a bucket that nobody may list can say what it lacks.
const Landmark = namesKey
