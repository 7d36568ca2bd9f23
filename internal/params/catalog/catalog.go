// Package catalog describes a program's components and parameters, in the forms of Open MPI's
// ompi_info and as JSON. Package mca fills in the description.
package catalog

import (
	"encoding/json"
	"io"
)

// Base is the component of a parameter that belongs to a framework as a whole.
const Base = "base"

// A Catalog is all that can be said, or the part of it that a [Query] asks for.
type Catalog struct {
	Version    string      `json:"version,omitempty"`
	Build      *Build      `json:"build,omitempty"`
	Paths      []Path      `json:"paths,omitempty"`
	Frameworks []Framework `json:"frameworks,omitempty"`
	Params     []Param     `json:"parameters,omitempty"` // They are sorted by framework, component and name.
}

// Build says how the program was compiled.
type Build struct {
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Cgo      bool   `json:"cgo"`
}

// A Path is a folder with a role, such as "prefix".
type Path struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

// A Framework is a set of components.
type Framework struct {
	Name       string      `json:"name"`
	Aliases    []string    `json:"aliases,omitempty"`
	Help       string      `json:"help"`
	Components []Component `json:"components"`
}

// A Component is one implementation of a framework.
type Component struct {
	Name       string   `json:"name"`
	Aliases    []string `json:"aliases,omitempty"`
	Priority   int      `json:"priority"`
	OnlyByName bool     `json:"only_by_name,omitempty"`
	Help       string   `json:"help"`
}

// A Param is a parameter with its current value.
type Param struct {
	Name      string   `json:"name"`
	Aliases   []string `json:"aliases,omitempty"`
	Framework string   `json:"framework"` // It is the first word of Name, if no framework owns the parameter.
	Component string   `json:"component"`
	Type      string   `json:"type"`
	Value     string   `json:"value"`
	Source    string   `json:"source"`
	Default   string   `json:"default"`
	Level     int      `json:"level"`
	Help      string   `json:"help"`
	Accepts   string   `json:"accepts,omitempty"`
	Choices   []Choice `json:"choices,omitempty"`
	Agreed    bool     `json:"same_on_all_ranks,omitempty"`
}

// A Choice is a named value of a parameter.
type Choice struct {
	Number int    `json:"number"`
	Name   string `json:"name"`
}

// Write answers q from c. If q names what c lacks, it writes nothing.
func (c Catalog) Write(w io.Writer, q Query) error {
	part, err := c.narrow(q)
	if err != nil {
		return err
	}
	switch q.form {
	case jsonForm:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(part)
	case parsableForm:
		_, err = io.WriteString(w, part.parsable())
	default:
		_, err = io.WriteString(w, part.pretty())
	}
	return err
}
