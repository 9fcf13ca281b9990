// Package version names this build.
package version

// Number is the release that this source is, or follows.
const Number = "0.2.0"
