package cmdline

import "slices"

// An option is one row of the table. One with neither set nor instead is accepted and means nothing.
type option struct {
	names   string // separated by spaces, without dashes
	values  string // a word for each value that it takes
	help    string // empty keeps it out of --help
	set     func(p *parser, values []string) error
	instead string // refuses the option, and says what to do
}

type group struct {
	title   string
	options []*option
}

var groups = []group{
	{"Programs", []*option{
		{names: "np n c", values: "N", help: "start N ranks (default: one for each slot)", set: setCount},
		{names: "x", values: "NAME[=VALUE]", help: "give the ranks an environment variable", set: addExport},
		{names: "wdir wd", values: "DIR", help: "run the ranks in DIR", set: text(func(p *parser) *string { return &p.Dir })},
		{names: "path", values: "DIRS", help: "look for the program here before PATH", set: setPath},
		{names: "app", values: "FILE", help: "read the programs from FILE, one a line", set: text(func(p *parser) *string { return &p.appFile })},
		{names: "mca gmca prtemca gprtemca pmixmca gpmixmca omca gomca", values: "NAME VALUE", help: "set a parameter; mpiinfo lists them", set: addParam},
		{names: "tune am", values: "FILES", help: "read parameters and -x options from files", set: addTune},
	}},
	{"Hosts", []*option{
		{names: "host H hosts", values: "A:N,B:N", help: "use these hosts, with N slots each (default 1)", set: addHosts},
		{names: "hostfile machinefile", values: "FILE", help: "read hosts from FILE: \"a slots=4\", \"a:4\" or \"a\"", set: text(func(p *parser) *string { return &p.Hostfile })},
		{names: "default-hostfile", values: "FILE", set: param("orte_default_hostfile")},
		{names: "oversubscribe", help: "allow more ranks than slots", set: as(setMapping, ":oversubscribe")},
		{names: "nooversubscribe", help: "refuse them, even with no list of hosts", set: as(setMapping, ":nooversubscribe")},
		{names: "nolocal", help: "start no rank on this host", set: as(setMapping, ":nolocal")},
		{names: "preload-binary s", help: "copy mpirun and the program to the hosts", set: flag(func(p *parser) *bool { return &p.PreloadBinary })},
		{names: "prefix", values: "DIR", help: "find mpirun in DIR/bin on the hosts", set: text(func(p *parser) *string { return &p.Prefix })},
	}},
	{"Placement", []*option{
		{names: "map-by", values: "HOW", help: "slot, node, seq, LEVEL or ppr:N:LEVEL; add :PE=n for n cores a rank", set: setMapping},
		{names: "N npernode", values: "N", help: "start N ranks on each host", set: setPerHost},
		{names: "rank-by", values: "HOW", help: "number the ranks by slot, node, fill, span or LEVEL", set: setRanking},
		{names: "bind-to", values: "WHAT", help: "none or LEVEL (default: an even share of the host's cores)", set: setBinding},
		{names: "cpu-set cpu-list", values: "LIST", help: "use only these cores of each host, such as 0-3,8", set: setCores},
		{names: "use-hwthread-cpus", help: "count hardware threads as cores", set: as(setMapping, ":hwtcpus")},
		{names: "rankfile rf", values: "FILE", help: "place each rank as FILE says: \"rank 0=a slot=0-1\"", set: text(func(p *parser) *string { return &p.Rankfile })},
		{names: "display-map display-devel-map", help: "show the hosts and their ranks", set: as(setDisplay, "map")},
		{names: "report-bindings", help: "show each rank's cores", set: as(setDisplay, "bind")},
		{names: "do-not-launch", help: "show the map and stop, contacting no host", set: flag(func(p *parser) *bool { return &p.DryRun })},
		{names: "display-allocation display-devel-allocation", set: as(setDisplay, "allocation")},
		{names: "display", values: "LIST", set: setDisplay},
		{names: "pernode", set: as(setPerHost, "1")},
		{names: "npersocket", values: "N", set: setPerPackage},
		{names: "cpus-per-proc cpus-per-rank", values: "N", set: setWidth},
		{names: "byslot", set: as(setMapping, "slot")},
		{names: "bynode", set: as(setMapping, "node")},
		{names: "bycore", set: as(setMapping, "core")},
		{names: "bysocket", set: as(setMapping, "package")},
		{names: "bind-to-none", set: as(setBinding, "none")},
		{names: "bind-to-core", set: as(setBinding, "core")},
		{names: "bind-to-socket", set: as(setBinding, "package")},
	}},
	{"Input, output and time", []*option{
		{names: "stdin", values: "RANK|all|none", help: "who gets standard input (default: rank 0)", set: setStdin},
		{names: "tag-output", help: "start each line with [1,RANK]<stdout>:", set: as(setOutput, "tag")},
		{names: "timestamp-output", help: "start each line with the date and time", set: as(setOutput, "timestamp")},
		{names: "merge-stderr-to-stdout", help: "send the ranks' stderr to stdout", set: as(setOutput, "merge")},
		{names: "output-filename output-directory", values: "DIR", help: "also write DIR/1/rank.RANK/stdout; DIR:nocopy writes only there", set: setOutputDir},
		{names: "output", values: "LIST", set: setOutput},
		{names: "timeout", values: "SECONDS", help: "end the job after this time, with status 110", set: setTimeout},
		{names: "report-state-on-timeout", help: "then show the state of each rank, even if none uses MPI", set: flag(func(p *parser) *bool { return &p.ReportState })},
		{names: "get-stack-traces", help: "then show each rank's goroutines", set: flag(func(p *parser) *bool { return &p.StackTraces })},
		{names: "report-pid", values: "FILE", set: text(func(p *parser) *string { return &p.ReportPID })},
		{names: "quiet q", help: "hide notices about placement", set: flag(func(p *parser) *bool { return &p.Quiet })},
		{names: "version V", help: "print the version", set: flag(func(p *parser) *bool { return &p.Version })},
		{names: "help h", help: "print this", set: flag(func(p *parser) *bool { return &p.Help })},
	}},
}

// meaningless options change neither placement nor output in Starling.
var meaningless = []*option{
	{names: "allow-run-as-root"},
	{names: "verbose v"},
	{names: "noprefix no-app-prefix"},
	{names: "pmix-prefix app-pmix-prefix", values: "DIR"},
	{names: "personality", values: "NAME"},
	{names: "no-ready-msg"},
	{names: "do-not-resolve"},
	{names: "hetero-nodes"},
	{names: "leave-session-attached"},
	{names: "debug-daemons"},
	{names: "debug-daemons-file"},
	{names: "debug-devel d"},
	{names: "show-progress"},
	{names: "tmpdir", values: "DIR"},
}

var refused = []*option{
	{names: "xml xml-file", instead: "--tag-output marks each line with its rank"},
	{names: "xterm", instead: "start xterm as the program: -np 2 xterm -e ./program"},
	{names: "debug debugger tv stop-on-exec stop-in-init stop-in-app", instead: "start the debugger as the program, or use --timeout with --get-stack-traces"},
	{names: "preload-files", instead: "--preload-binary copies the program, which can embed its files"},
	{names: "set-cwd-to-session-dir", instead: "name a directory with --wdir"},
	{names: "launch-agent", instead: "--prefix says where mpirun is on the hosts"},
	{names: "add-host add-hostfile", instead: "name all hosts with --host or --hostfile"},
	{names: "slot-list", instead: "use --cpu-set or --rankfile"},
	{names: "ppr", instead: "use --map-by ppr:N:LEVEL"},
	{names: "display-topo", instead: "--display-map shows each rank's cores"},
	{names: "enable-recovery continuous max-restarts with-ft", instead: "a failed rank ends the job"},
	{names: "ompi-server report-uri dvm hnp", instead: "each job stands alone"},
	{names: "runtime-options", instead: "use --timeout, --do-not-launch or --mca"},
	{names: "forward-signals", instead: "USR1, USR2, ALRM, TSTP and CONT always reach the ranks"},
	{names: "spawn-timeout", instead: "use --mca plm_base_start_timeout SECONDS"},
	{names: "ppn", instead: "use -N"},
	{names: "f", instead: "use --hostfile"},
	{names: "env genv envlist genvlist set-env unset-env append-env prepend-env", instead: "use -x NAME=VALUE"},
	{names: "l prepend-rank", instead: "use --tag-output"},
}

var options = allOptions()

func allOptions() []*option {
	var all []*option
	for _, g := range groups {
		all = append(all, g.options...)
	}
	return slices.Concat(all, meaningless, refused)
}
