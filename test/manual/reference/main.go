// Reference writes the page that lists every built-in component and parameter.
package main

//go:generate go run .

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/starling-mpi/starling/internal/params/catalog"
)

const pagePath = "../../../docs/parameter-reference.md"

const introduction = `<!-- Generated from the declarations by "go generate ./test/manual/reference". DO NOT EDIT. -->

# Parameter reference

Every built-in component and parameter on Linux with cgo. [Parameters](parameters.md) says how to set them, and
mpiinfo shows the values in force. Levels 1 to 3 are for users, 4 to 6 for tuners and 7 to 9 for developers.
`

func main() {
	c, err := describeDefaults()
	if err != nil {
		log.Fatal(err)
	}
	if !complete(c) {
		log.Fatal("this build lacks some components; generate the page on Linux, with cgo")
	}
	if err := os.WriteFile(pagePath, []byte(page(c)), 0o644); err != nil {
		log.Fatal(err)
	}
}

// describeDefaults asks mpiinfo, which links all that is built in.
func describeDefaults() (c catalog.Catalog, err error) {
	mpiinfo := exec.Command("go", "run", "github.com/starling-mpi/starling/cmd/mpiinfo", "--all", "--json")
	mpiinfo.Stderr = os.Stderr
	text, err := mpiinfo.Output()
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	return c, err
}

func complete(c catalog.Catalog) bool {
	return c.Build.Cgo && strings.HasPrefix(c.Build.Platform, "linux/")
}

func page(c catalog.Catalog) string {
	var b strings.Builder
	b.WriteString(introduction)
	var previous catalog.Param
	for _, p := range c.Params {
		if p.Framework != previous.Framework {
			fmt.Fprintf(&b, "\n## %s\n", p.Framework)
			if i := slices.IndexFunc(c.Frameworks, func(f catalog.Framework) bool { return f.Name == p.Framework }); i >= 0 {
				writeFramework(&b, c.Frameworks[i])
			}
		}
		if p.Framework != previous.Framework || p.Component != previous.Component {
			if p.Component != catalog.Base {
				fmt.Fprintf(&b, "\n### %s/%s\n", p.Framework, p.Component)
			}
			b.WriteString("\n| Parameter | Type | Default | Level | Meaning |\n| --- | --- | --- | --- | --- |\n")
		}
		writeRow(&b, code(p.Name), p.Type, code(p.Default), fmt.Sprint(p.Level), meaning(p))
		previous = p
	}
	return b.String()
}

func writeFramework(b *strings.Builder, f catalog.Framework) {
	fmt.Fprintf(b, "\n%s\n\n| Component | Priority | What it is |\n| --- | --- | --- |\n", sentence(f.Help))
	for _, c := range f.Components {
		help := sentence(c.Help) + alsoCalled(c.Aliases)
		if c.OnlyByName {
			help += " Used only when the list names it."
		}
		writeRow(b, code(c.Name), fmt.Sprint(c.Priority), help)
	}
}

func meaning(p catalog.Param) string {
	text := sentence(p.Help)
	if p.Accepts != "" {
		text += " Values: " + p.Accepts + "."
	}
	if p.Agreed {
		text += " Must be the same on all ranks."
	}
	return text + alsoCalled(p.Aliases)
}

func alsoCalled(aliases []string) string {
	if len(aliases) == 0 {
		return ""
	}
	return " Also called `" + strings.Join(aliases, "`, `") + "`."
}

func writeRow(b *strings.Builder, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(b, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	b.WriteString("|\n")
}

func code(text string) string {
	if text == "" {
		return "empty"
	}
	return "`" + text + "`"
}

// sentence turns a help text into one line of Markdown.
func sentence(help string) string {
	help = strings.TrimSuffix(strings.Join(strings.Fields(help), " "), ".")
	if help == "" {
		return ""
	}
	if first, _, _ := strings.Cut(help, " "); !strings.ContainsAny(first, "_/0123456789") { // A name keeps its case.
		help = strings.ToUpper(help[:1]) + help[1:]
	}
	return strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(help) + "."
}
