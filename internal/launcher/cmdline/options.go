package cmdline

import (
	"slices"
	"strings"
)

// An option is one row of the table. One with neither set nor instead is accepted and means nothing.
type option struct {
	names   string // Spaces separate them, and they have no dashes.
	values  string // It has a word for each value. One in brackets may be left out.
	help    string // If it is empty, --help leaves the option out.
	set     func(p *parser, values []string) error
	instead string // It refuses the option, and says what to do.
}

type group struct {
	title   string
	options []*option
}

const mcaNames = "mca gmca prtemca gprtemca pmixmca gpmixmca omca gomca"

var groups = []group{
	{"Programs", []*option{
		{names: "np n c", values: "N", help: "start N ranks (default: one for each slot)", set: setCount},
		{names: "x", values: "NAME[=VALUE]", help: "give the ranks an environment variable", set: addExport},
		{names: "set-env", values: "NAME=VALUE", set: addExport},
		{names: "genv", values: "NAME VALUE", set: addGlobalExport},
		{names: "unset-env", values: "NAME", set: unsetVariable},
		{names: "prepend-env prepend-envar", values: "NAME[:] VALUE", set: extendVariable(true)},
		{names: "append-env append-envar", values: "NAME[:] VALUE", set: extendVariable(false)},
		{names: "fwd-environment", values: "[BOOL]", set: runtimeOption("fwd-environment")},
		{names: "wdir wd", values: "DIR", help: "run the ranks in DIR", set: text(func(p *parser) *string { return &p.Dir })},
		{names: "path", values: "DIRS", help: "look for the program here before PATH", set: setPath},
		{names: "app", values: "FILE", help: "read the programs from FILE, one a line", set: text(func(p *parser) *string { return &p.appFile })},
		{names: mcaNames, values: "NAME VALUE", help: "set a parameter; mpiinfo lists them", set: addParam},
		{names: "tune am amca", values: "FILES", help: "read parameters and -x options from files", set: addTune},
	}},
	{"Hosts", []*option{
		{names: "host H hosts", values: "A:N,B:N", help: "use these hosts, with N slots each (default 1)", set: addHosts},
		{names: "hostfile machinefile f", values: "FILE", help: "read hosts from FILE: \"a slots=4\", \"a:4\" or \"a\"", set: text(func(p *parser) *string { return &p.Hostfile })},
		{names: "default-hostfile", values: "FILE", set: param("orte_default_hostfile")},
		{names: "oversubscribe", help: "allow more ranks than slots", set: as(setMapping, ":oversubscribe")},
		{names: "nooversubscribe", help: "refuse them, even with no list of hosts", set: as(setMapping, ":nooversubscribe")},
		{names: "nolocal", help: "start no rank on this host", set: as(setMapping, ":nolocal")},
		{names: "preload-binary s", help: "copy mpirun and the program to the hosts", set: flag(func(p *parser) *bool { return &p.PreloadBinary })},
		{names: "prefix", values: "DIR", help: "find mpirun in DIR/bin on the hosts", set: text(func(p *parser) *string { return &p.Prefix })},
	}},
	{"Placement", []*option{
		{names: "map-by mapby", values: "HOW", help: "slot, node, seq, LEVEL or ppr:N:LEVEL; add :PE=n for n cores a rank", set: setMapping},
		{names: "N npernode ppn", values: "N", help: "start N ranks on each host", set: setPerHost},
		{names: "rank-by rankby", values: "HOW", help: "number the ranks by slot, node, fill, span or LEVEL", set: setRanking},
		{names: "bind-to bindto", values: "WHAT", help: "none or LEVEL (default: an even share of the host's cores)", set: setBinding},
		{names: "cpu-set cpu-list slot-list", values: "LIST", help: "use only these cores of each host, such as 0-3,8", set: setCores},
		{names: "use-hwthread-cpus", help: "count hardware threads as cores", set: as(setMapping, ":hwtcpus")},
		{names: "rankfile rf", values: "FILE", help: "place each rank as FILE says: \"rank 0=a slot=0-1\"", set: text(func(p *parser) *string { return &p.Rankfile })},
		{names: "display-map display-devel-map", help: "show the hosts and their ranks", set: as(setDisplay, "map")},
		{names: "report-bindings", help: "show each rank's cores", set: as(setDisplay, "bind")},
		{names: "do-not-launch", help: "show the map and stop, contacting no host", set: flag(func(p *parser) *bool { return &p.Rules.DryRun })},
		{names: "display-allocation display-devel-allocation", set: as(setDisplay, "allocation")},
		{names: "display", values: "LIST", set: setDisplay},
		{names: "display-topo", values: "[HOSTS]", set: func(p *parser, values []string) error {
			return setDisplay(p, []string{"topo=" + strings.Join(values, "")})
		}},
		{names: "display-comm display-comm-finalize", set: as(param("btl_base_verbose"), "20")},
		{names: "ppr", values: "N:LEVEL", set: setPerObject},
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
		{names: "prepend-rank l", set: as(setOutput, "rank")},
		{names: "stream-buffering", values: "0|1|2", set: setBuffering},
		{names: "no-aggregate-help", set: as(setRuntimeOptions, "aggregate-help=false")},
		{names: "runtime-options rtos", values: "LIST", set: setRuntimeOptions},
		{names: "spawn-timeout", values: "SECONDS", set: setSpawnTimeout},
		{names: "timeout", values: "SECONDS", help: "end the job after this time, with status 110", set: setTimeout},
		{names: "report-state-on-timeout", help: "then show the state of each rank, even if none uses MPI", set: flag(func(p *parser) *bool { return &p.ReportState })},
		{names: "get-stack-traces", help: "then show each rank's goroutines", set: flag(func(p *parser) *bool { return &p.StackTraces })},
		{names: "report-pid", values: "FILE", set: text(func(p *parser) *string { return &p.ReportPID })},
		{names: "quiet q", help: "hide notices about placement", set: flag(func(p *parser) *bool { return &p.Quiet })},
		{names: "version V", help: "print the version", set: flag(func(p *parser) *bool { return &p.Version })},
		{names: "help h", values: "[TOPIC]", help: "print this", set: flag(func(p *parser) *bool { return &p.Help })},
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
	{names: "debug debug-devel debug-verbose d"},
	{names: "show-progress"},
	{names: "tmpdir", values: "DIR"},
	{names: "parseable parsable p"},
	{names: "report-child-jobs-separately"},
	{names: "disable-recovery"},
	{names: "pset", values: "NAME"},
	{names: "memory-alloc-kinds", values: "LIST"},
	{names: "gpu-support", values: "BOOL"},
	{names: "initial-errhandler", values: "NAME"},
	{names: "soft"},
	{names: "arch", values: "NAME"},
	{names: "file", values: "FILE"},
	{names: "novm hetero-apps use-regexp enable-instant-on-support"},
}

// conditional options are accepted when they ask for what Starling does anyway.
var conditional = []*option{
	{names: "forward-signals", values: "LIST", set: checkSignals},
	{names: "with-ft", values: "no", set: setFaultTolerance},
	{names: "max-restarts", values: "0", set: runtimeOption("max-restarts")},
}

var refused = []*option{
	{names: "xml xml-file", instead: "there is no output in XML, but --tag-output marks each line with its rank"},
	{names: "xterm", instead: "start xterm as the program: -np 2 xterm -e ./program"},
	{names: "debugger tv stop-on-exec stop-in-init stop-in-app output-proctable", instead: "start the debugger as the program, or use --timeout with --get-stack-traces"},
	{names: "preload-files", instead: "--preload-binary copies the program, which can embed its files"},
	{names: "set-cwd-to-session-dir", instead: "a job has no session directory, so name one with --wdir"},
	{names: "launch-agent", instead: "the daemon is mpirun itself, and --prefix says where that is on the hosts"},
	{names: "add-host add-hostfile max-vm-size", instead: "no daemons outlast a job, so name just its hosts with --host or --hostfile"},
	{names: "enable-recovery continuous", instead: "a failed rank ends the job"},
	{names: "ompi-server report-uri report-events dvm hnp system-server singleton keepalive daemonize set-sid test-suicide", instead: "each job stands alone, with no server to connect to"},
	{names: "index-argv-by-rank", instead: "each rank finds its number in OMPI_COMM_WORLD_RANK"},
	{names: "env envlist genvlist", instead: "use -x NAME=VALUE"},
}

// notInVersion5 are names that leave an abbreviation to any option that Open MPI 5 knows.
var notInVersion5 = strings.Fields(`pmix-prefix do-not-resolve ompi-server use-regexp hetero-apps enable-instant-on-support index-argv-by-rank
	bysocket bind-to-none bind-to-socket display-devel-allocation genv genvlist env envlist ppn gprtemca gpmixmca`)

var options = allOptions()

func allOptions() []*option {
	var all []*option
	for _, g := range groups {
		all = append(all, g.options...)
	}
	return slices.Concat(all, meaningless, conditional, refused)
}
