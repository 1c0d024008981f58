package sources_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

const (
	peopleHeader = "cluster,login,person,supervisor,split,from,to\n"
	awardsHeader = "account,cluster,start,end,rgu_years,core_years,measure,kind\n"
)

func tryPeople(text string) (*schemas.People, error) {
	return sources.ReadPeople("-", strings.NewReader(text), input.Options{})
}

func tryAwards(text string) (*schemas.Awards, error) {
	return sources.ReadAwards("-", strings.NewReader(text), input.Options{Zone: montreal})
}

func TestPeople(t *testing.T) {
	const want = `
		memberships {scope: "lab" login: "al" person: "Al Côté" supervisor: "Ada" split: 0.25
		from: 1705276800 to: 1736899200}
		memberships {scope: "lab" login: "al" person: "Al Côté" supervisor: "Grace" from: 1705276800 to: 1736899200}
		memberships {scope: "lab" login: "al" person: "Alma" from: 1736899200}
		memberships {login: "bob" person: "Bob"}`
	for _, text := range []string{
		peopleHeader + ",bob,Bob\nlab,al,Al Côté,Ada,1/4,2024-01-15,2025-01-15\n" +
			"lab,al,Al Côté,Grace,,2024-01-15,2025-01-15\nlab,al,Alma,,,2025-01-15,\n,bob,Bob\n",
		"\uFEFFOur people\r\nLogin;Domain;Person;Group;Share;Start;End\r\n" +
			"al;lab;Al\u00a0Co\u0302te\u0301;Grace;;15/01/2024;15 Jan 2025\r\n;;;\r\n" +
			" al ;lab;\"Al Côté\";Ada;25 %;15.1.2024;1/15/2025\r\nal;lab;Alma;;-;2025/01/15\r\nbob;*;Bob\r\n",
	} {
		people, err := tryPeople(text)
		require.NoError(t, err)
		requireMessage(t, want, people)
	}
}

func TestAwards(t *testing.T) {
	awards, err := tryAwards(awardsHeader + "rrg-ada rrg-lovelace,lab,2024-04-01,2025-04-01,1200.5,0,Billed,average\n" +
		"def-ada,,2024-04-01,2025-04-01,,50\n")
	require.NoError(t, err)
	requireMessage(t, `awards {name: "def-ada" start: 1711944000 end: 1743480000 resource: "cpu" years: 50}
		awards {name: "rrg-ada" accounts: "rrg-lovelace" cluster: "lab" start: 1711944000 end: 1743480000
		resource: "rgu" years: 1200.5 billed: true average: true}`, awards)

	// In SARC's files an amount is a level, whatever the period.
	awards, err = tryAwards(`start,      end,        cluster_name, resource_name, group_name, ` +
		`cpu_year, gpu_year, rgu_year, project_size
2023-04-01, 2024-04-01, lab,          lab-gpu,       rrg-ada,    ,         ,         400,
2023-04-01, 2024-04-01, lab,          lab-storage,   rrg-ada,    ,         ,         ,         50TB

2024-04-01, 2026-04-01, lab,          lab-gpu,       rrg-ada,    ,         10
2024-04-01
`)
	require.NoError(t, err)
	requireMessage(t, `awards {name: "rrg-ada" cluster: "lab" start: 1680321600 end: 1711944000
	resource: "rgu" years: 400 average: true}
		awards {name: "rrg-ada" cluster: "lab" start: 1711944000 end: 1775016000
		resource: "gpu" years: 20 average: true}`, awards)
}

func TestBadSheetsAreRefusedWithTheirCause(t *testing.T) {
	for text, cause := range map[string]string{
		"who,what\n":                                                         "no header row such as",
		peopleHeader + "lab,al\n":                                            "line 2: a row needs a login",
		peopleHeader + "lab,al,Al,Ada,60\n":                                  "at most the whole",
		peopleHeader + "lab,al,Al,Ada,,01/02/2024\n":                         "day or month",
		peopleHeader + "lab,al,Al,Ada,,2024-02-01,2024-01-01\n":              "not after",
		peopleHeader + "lab,al,Al,Ada,0.6\nlab,al,Al,Grace,0.6,2024-01-01\n": "add up to 1.2",
		peopleHeader + "lab,al,Al,Ada\nlab,al,Al,Ada,,2024-01-01\n":          "both give login al",

		peopleHeader + "lab,al,Al,,,,2024-02-01\nlab,al,Alma,Grace,,2024-01-01\n": "lines 2 and 3 give login al",
	} {
		_, err := tryPeople(text)
		require.ErrorContains(t, err, cause)
	}
	for text, cause := range map[string]string{
		"account,start,end,hours\na,2024-01-01,2025-01-01,5\n":    "no column of amounts",
		awardsHeader + "a,lab,2024-04-01,,5\n":                    "needs a start and an end",
		awardsHeader + ",lab,2024-04-01,2025-04-01,5\n":           "needs an account",
		awardsHeader + "a,lab,2024-04-01,2023-04-01,5\n":          "not after the start",
		awardsHeader + "a,lab,2024-04-01,2025-04-01,many\n":       "line 2: rgu_years",
		awardsHeader + "a,lab,2024-04-01,2025-04-01,5,,charged\n": "neither held nor billed",
	} {
		_, err := tryAwards(text)
		require.ErrorContains(t, err, cause)
	}
}

func TestAHeaderAloneWipesNoList(t *testing.T) {
	for _, rest := range []string{"", "\n", "\r\n,,,\r\n\r\n", "\n# nobody yet\n", "\nTotal,,,0\n"} {
		text := func(header string) *strings.Reader { return strings.NewReader(header + rest) }
		_, err := sources.ReadPeople("-", text("cluster,login,person,supervisor"), options())
		require.ErrorIs(t, err, input.ErrNoRows)
		_, err = sources.ReadAwards("-", text("account,start,end,rgu_years"), options())
		require.ErrorIs(t, err, input.ErrNoRows)
		_, err = sources.ReadRates([]string{"-"}, text("gpu_type,partition,since,billing"), options())
		require.ErrorIs(t, err, input.ErrNoRows)
	}
	for _, header := range []string{"Cluster|Account|User|Share\n", "Name|UsageFactor\n"} {
		_, err := sources.ReadRates([]string{"-"}, strings.NewReader(header), options())
		require.ErrorIs(t, err, input.ErrNoRows)
	}
	storageOnly := "account,start,end,rgu_years,storage\nada,2024-04-01,2025-04-01,,20\n"
	_, err := sources.ReadAwards("-", strings.NewReader(storageOnly), options())
	require.ErrorContains(t, err, "no row has an amount")
}

func TestAPeopleListKeepsItsFurtherColumns(t *testing.T) {
	people, err := sources.ReadPeople("-", strings.NewReader("Member Type;login;person;E-mail;部門;;supervisor\n"+
		" PhD  student ;ada;Ada;ada@example.org;物理;stray\n;bob;Bob;n/a\n"), input.Options{})
	require.NoError(t, err)
	requireSame(t, &schemas.People{Memberships: []*schemas.Membership{
		{Login: "ada", Person: "Ada", Email: "ada@example.org", Attributes: []*schemas.Property{
			{Name: "member_type", Value: "PhD student"}, {Name: "部門", Value: "物理"},
		}},
		{Login: "bob", Person: "Bob"},
	}}, people)
}

func TestALoginOrAnAccountMayBeCalledTotal(t *testing.T) {
	people, err := tryPeople("login,person\ntotal,Tom Tal\nTotal,1\ntotal,\n")
	require.NoError(t, err)
	requireMessage(t, `memberships {login: "total" person: "Tom Tal"}`, people)
	awards, err := tryAwards(awardsHeader + "total,lab,2024-04-01,2025-04-01,5\ntotal,,,,5\n")
	require.NoError(t, err)
	require.Len(t, awards.Awards, 1)
}

// Decoding would turn both of these names, which are in Windows-1251, into the same one.
func TestNamesThatAreNotUTF8AreRefused(t *testing.T) {
	const ivan, olga = "\xc8\xe2\xe0\xed", "\xce\xeb\xfc\xe3\xe0"
	for _, row := range []string{"ivan," + ivan, "al,Al," + olga, "al,Al,," + olga} {
		_, err := tryPeople("login,person,supervisor,department\n" + row)
		require.ErrorContains(t, err, "line 2", row)
		require.ErrorContains(t, err, "save the table as CSV UTF-8", row)
	}
	const header, amounts = "account,notes,start,end,rgu_years\n", ",2024-04-01,2025-04-01,5\n"
	_, err := tryAwards(header + ivan + "," + amounts)
	require.ErrorContains(t, err, "save the table as CSV UTF-8")
	_, err = tryAwards(header + "ada," + ivan + amounts)
	require.NoError(t, err, "a column that is not read")
}

func TestAColumnsOwnNameOutranksItsSynonyms(t *testing.T) {
	people, err := tryPeople("name,login,person\nWei Wang,wei1,p1\n")
	require.NoError(t, err)
	requireMessage(t, `memberships {login: "wei1" person: "p1" attributes {name: "name" value: "Wei Wang"}}`, people)
	awards, err := tryAwards("group,account,start,end,rgu_years\nVision,rrg-ada,2024-04-01,2025-04-01,5\n")
	require.NoError(t, err)
	require.Equal(t, "rrg-ada", awards.Awards[0].Name)
	requireSame(t, ratesOf(t, "gpu_type,billing\nt4,2\n"), ratesOf(t, "model,weight,gpu_type,billing\nTesla,1,t4,2\n"))
}

func TestAMarkInPlaceOfAClusterMeansAll(t *testing.T) {
	for _, mark := range []string{"*", "-", "N/A"} {
		people, err := tryPeople(peopleHeader + mark + ",al,Al\n")
		require.NoError(t, err)
		require.Empty(t, people.Memberships[0].Scope, mark)
		awards, err := tryAwards(awardsHeader + "ada," + mark + ",2024-04-01,2025-04-01,5\n")
		require.NoError(t, err)
		require.Empty(t, awards.Awards[0].Cluster, mark)
		requireSame(t, ratesOf(t, "gpu_type,billing\nt4,1\nv100,2\n"),
			ratesOf(t, "cluster,partition,gpu_type,billing\nlab,,t4,1\n"+mark+","+mark+",v100,2\n"))
	}
}
