//go:build race

package coll

const underRaceDetector = true
