package rgu

import (
	"cmp"
	_ "embed"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// catalogueCSV explains its own columns, and gives the source of each row.
//
//go:embed catalogue.csv
var catalogueCSV string

// spec is what the scales know of one model. 0 means unknown.
type spec struct {
	// These are in TFLOPS. A GPU that lacks a format computes it at its fp32 rate.
	fp16, fp32, tf32, revisedFP16 float64
	memoryGB                      float64
	bandwidth                     float64 // GB/s
	revisedRGU, allianceRGU       float64
}

// model is a row of the catalogue, or a model that a site has added.
type model struct {
	title string
	name
	spec spec
	// migSlices is 0 for a GPU that has no MIG.
	migSlices int
	// watts is the rated power (TDP); 0 if it is unknown.
	watts float64
	// driverNames are in the form that spelling gives, and labels are families.
	driverNames, labels []string
}

var catalogue = mustReadCatalogue()

// mustReadCatalogue panics on a faulty row. The file is part of the binary, so every test would meet it.
func mustReadCatalogue() (models []model) {
	reader := csv.NewReader(strings.NewReader(catalogueCSV))
	reader.Comment = '#'
	rows, err := reader.ReadAll()
	if err != nil {
		panic(err)
	}
	for _, row := range rows[1:] {
		models = append(models, readModel(func(column string) string { return row[slices.Index(rows[0], column)] }))
	}
	return models
}

func readModel(cell func(column string) string) model {
	number := func(column string) float64 {
		text := cmp.Or(cell(column), "0")
		if text == "none" {
			text = cell("fp32")
		}
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			panic(fmt.Errorf("the %s of %s in the catalogue: %w", column, cell("model"), err))
		}
		return value
	}
	list := func(column string) []string {
		return strings.FieldsFunc(cell(column), func(r rune) bool { return r == ';' })
	}
	m := model{title: cell("model"), name: parseName(cell("model")), migSlices: int(number("mig_slices")), spec: spec{
		fp16: number("fp16"), fp32: number("fp32"), tf32: number("tf32"), revisedFP16: number("revised_fp16"),
		memoryGB: number("memory_gb"), bandwidth: number("bandwidth"),
		revisedRGU: number("revised_rgu"), allianceRGU: number("alliance_rgu"),
	}}
	m.memoryGB, m.watts = m.spec.memoryGB, number("tdp_watts")
	for _, driverName := range list("driver_names") {
		m.driverNames = append(m.driverNames, spelling(driverName))
	}
	for _, label := range list("labels") {
		m.labels = append(m.labels, parseName(label).family)
	}
	return m
}
