//go:build cgo && linux

package ucx

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/pml"
)

// takeTranscript returns the warnings and errors that UCX was kept from printing since the last call.
func (w *Worker) takeTranscript() []string {
	text := C.GoStringN(&w.c.transcript.text[0], C.int(w.c.transcript.length))
	w.c.transcript.length = 0
	return slices.Compact(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }))
}

// explain returns the error for a status, with what UCX had to say about it.
func (w *Worker) explain(status C.ucs_status_t) error {
	text := C.GoString(C.starling_status_text(status))
	if said := w.takeTranscript(); len(said) > 0 {
		return fmt.Errorf("%s (%s)", text, strings.Join(said, "; "))
	}
	return errors.New(text)
}

// showWarnings passes on UCX's warnings, once a job instead of once a rank.
func (w *Worker) showWarnings() {
	for _, line := range w.takeTranscript() {
		w.env.Notice("UCX warns: " + line)
	}
}

// selectionSettings quotes the variables that narrow UCX's choice of transports, if any is set.
func selectionSettings() string {
	var settings []string
	for _, name := range []string{"UCX_TLS", "UCX_NET_DEVICES"} {
		if value, ok := os.LookupEnv(name); ok {
			settings = append(settings, name+"="+value)
		}
	}
	if len(settings) == 0 {
		return ""
	}
	return " with " + strings.Join(settings, " and ")
}

func (w *Worker) logf(level int, format string, args ...any) {
	if verboseParam.In(w.params) >= level {
		pml.Framework.Logf(w.params, math.MinInt, "ucx: "+format, args...) // This level passes any pml_base_verbose.
	}
}
