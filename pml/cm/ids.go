package cm

import (
	"fmt"
	"math"

	"github.com/starling-mpi/starling/pml"
)

// signalContext carries the signals about credit. It is one of the contexts that the MTL allows.
const signalContext = math.MaxUint32

// NewContext counts through all 32 bits, however few contexts the MTL allows at once. So a message
// that is still on its way to a freed context cannot meet a new one with the same id.
func (m *module) NewContext() (pml.Context, error) {
	if len(m.contexts)+1 >= m.limits.Contexts {
		return nil, fmt.Errorf("all %d communication contexts of mtl/%s are in use; free some communicators or windows",
			m.limits.Contexts, m.mtlName)
	}
	id := m.nextID
	for m.contexts[id] != nil || id == signalContext {
		id++
	}
	m.nextID, m.contexts[id] = id+1, &context{Context: m.gate.NewContext(id), module: m}
	return m.contexts[id], nil
}
