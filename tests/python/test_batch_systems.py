"""Pools on a real Kubernetes, Grid Engine and HTCondor, and under Apptainer and Podman."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from pathlib import Path

import pytest
from batch_systems.sandbox import FIRST_ID
from support import eventually

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).parent / "batch_systems"
RUNTIMES = "containerd runc containernetworking-plugins busybox-static podman crun"
KUBERNETES = "kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd"
#: What each system needs of Debian.
PACKAGES = {
    "kubernetes": RUNTIMES,
    "containers": RUNTIMES,
    "sge": "gridengine-master gridengine-exec gridengine-client gridengine-common",
}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(1200),
    pytest.mark.skipif(
        os.getuid() != 0 or not shutil.which("micromamba"), reason="needs root and micromamba"
    ),
]

PRELUDE = f"""
import os, signal, subprocess, sys, time, pytest, roost
from subprocess import getoutput as shell

ROOT = {str(ROOT)!r}
SMALL = dict(cores=1, memory="1GB", poll_interval=1)

def until(condition):
    end = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.2)
    return found

def says(cluster, words):
    try:
        until(lambda: any(words in job["reason"] for job in cluster.jobs))
    except AssertionError:
        sys.exit(f"no job says {{words}}: {{cluster.jobs}}")

def slow_at_first():
    if roost.this_task().attempt == 1:
        roost.Event("begun").set()
        time.sleep(600)
    return "again"

def survives(cluster, kill):
    # The job of a running task is killed, and the task ends in a second job.
    cluster.scale(jobs=1)
    with roost.Client(cluster) as client:
        task = client.submit(slow_at_first)
        assert roost.Event("begun").wait(180), cluster.jobs
        kill(cluster.jobs[0]["id"])
        assert task.result(180) == "again"

def never_starts(cluster, words):
    with cluster, roost.Client(cluster) as client:
        cluster.scale(jobs=1)
        with pytest.raises(roost.WorkersUnavailable, match=words):
            client.submit(int).result(240)

def kill_nanny(_job):
    os.kill(int(shell("pgrep -of '^[^ ]*roost nanny'")), signal.SIGKILL)
"""


@pytest.fixture(scope="module")
def conda():
    folder = ROOT / "build/batch-systems/conda"
    if not (folder / "complete").exists():
        wanted = [*KUBERNETES.split(), "apptainer=1.4.5"]
        # This interpreter may be in a home folder, which the sandbox cannot read.
        wanted.append("python={}.{}".format(*sys.version_info))
        source = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, *source, *wanted], check=True)
        (folder / "complete").touch()
    return folder


def unpacked(system):
    """Give the folder of the system's Debian packages. Only Debian 13 has HTCondor's daemons."""
    if system != "htcondor":
        packages = PACKAGES[system].split()
        folder = ROOT / "build/batch-systems" / packages[0]
        subprocess.run([ROOT / "tools/setup/unpack_servers.sh", folder, *packages], check=True)
        return folder
    folder = ROOT / "build/batch-systems/condor"
    if not (folder / "complete").exists():
        wanted = ["--download-only", "--variant=minbase", "--include=condor", "trixie"]
        subprocess.run(["debootstrap", *wanted, folder], check=True)
        for package in folder.glob("var/cache/apt/archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        (folder / "complete").touch()
    return folder


def is_removed(cgroup):
    for each in [*sorted((x for x in cgroup.rglob("*") if x.is_dir()), reverse=True), cgroup]:
        try:
            each.rmdir()
        except OSError:
            return False
    return True


@pytest.fixture
def on(conda):
    """Runs a program beside a system, in a sandbox whose user must own the folder and a cgroup."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
    cgroup = Path(tempfile.mkdtemp(prefix="roost-test-", dir=top))
    folder = Path(tempfile.mkdtemp(prefix="roost-"))
    for each in [folder, cgroup, *cgroup.iterdir()]:
        os.chown(each, FIRST_ID, FIRST_ID)

    def run(system, source):
        debian = unpacked(system)
        (folder / "main.py").write_text(PRELUDE + textwrap.dedent(source))
        os.chown(folder / "main.py", FIRST_ID, FIRST_ID)
        start = [SCRIPTS / "start.sh", system, conda / "bin/python", "main.py"]
        libraries = os.pathsep.join([os.environ["PYTHONPATH"], sysconfig.get_path("purelib")])
        subprocess.run(
            [sys.executable, SCRIPTS / "sandbox.py", cgroup, "timeout", "900", *start],
            cwd=folder,
            env={"DEBIAN": debian, "CONDA": conda, "PYTHONPATH": libraries, "PATH": os.defpath},
            check=True,
        )

    yield run
    eventually(lambda: is_removed(cgroup))
    shutil.rmtree(folder)


def test_kubernetes(on):
    program = """
        folders = ["/usr", ROOT]
        template = {"spec": {
            "containers": [{"name": "nanny", "volumeMounts": [
                {"name": f"host{i}", "mountPath": x, "readOnly": True}
                for i, x in enumerate(folders)]}],
            "volumes": [{"name": f"host{i}", "hostPath": {"path": x}}
                        for i, x in enumerate(folders)],
        }}
        with roost.KubeCluster(image="localhost/bare:1", pod_template=template, **SMALL) as cluster:
            survives(cluster, lambda x: shell(f"kubectl delete pod {x} --grace-period=1 --wait=0"))
            with roost.Client(cluster) as client:
                assert not client.submit(os.path.exists, cluster.scheduler_address).result()
            key = open(cluster.scheduler_address).read().split('"')[-2]
            assert key not in shell("kubectl get pods -o json; cat /proc/*/cmdline")
            kill_nanny(None)
            says(cluster, "Error, exit code 137")
        until(lambda: not shell("kubectl get pods,secrets -o name"))

        with roost.KubeCluster(1, image="localhost/absent:1", **SMALL) as cluster:
            says(cluster, "ImagePullBackOff")
        with roost.KubeCluster(1, image="localhost/bare:1", **SMALL | {"cores": 999}) as cluster:
            says(cluster, "Insufficient cpu")
        dying = {"pod_template": template, "job_script_prologue": "echo no licence; exit 7"}
        never_starts(roost.KubeCluster(image="localhost/bare:1", **dying, **SMALL), "no licence")
        until(lambda: not shell("kubectl get pods,secrets -o name"))

        manifest = ROOT + "/tools/packaging/kubernetes.yaml"
        subprocess.run(["kubectl", "apply", "--validate=strict", "-f", manifest], check=True)
        as_scheduler = ["--as=system:serviceaccount:default:roost"]
        with roost.KubeCluster(1, image="localhost/bare:1", command_options=as_scheduler, **dying,
                               **SMALL) as cluster:
            until(lambda: any("no licence" in job["log_tail"] for job in cluster.jobs))
    """
    on("kubernetes", program)


def test_grid_engine(on):
    program = """
        with roost.SGECluster(**SMALL | {"cores": 2}) as cluster:
            survives(cluster, lambda job: shell(f"qdel {job}"))
            kill_nanny(None)
            says(cluster, "exit_status 137")
        until(lambda: not shell("qstat"))
        with roost.SGECluster(1, job_extra_directives=["-h"], **SMALL) as cluster:
            says(cluster, "hqw")
        lost = {"job_extra_directives": ["-wd /absent"], "job_directives_skip": ["-cwd"]}
        never_starts(roost.SGECluster(**lost, **SMALL), "Eqw .*can't chdir to /absent")
        never_starts(roost.SGECluster(queue="absent", **SMALL), "unknown queue")
        until(lambda: not shell("qstat"))
    """
    on("sge", program)


def test_htcondor(on):
    program = """
        with roost.HTCondorCluster(disk="10MB", walltime="1h", **SMALL) as cluster:
            survives(cluster, lambda job: shell(f"condor_rm {job}"))
            says(cluster, "Removed (via condor_rm")
            kill_nanny(None)
            says(cluster, "signal 9")
        until(lambda: not shell("condor_q -af ClusterId"))
        with roost.HTCondorCluster(1, job_extra_directives={"hold": True}, **SMALL) as cluster:
            says(cluster, "Held (submitted on hold")
        rule = {"periodic_hold": "true", "periodic_hold_reason": '"out of credit"',
                "requirements": "false"}
        shell("echo PERIODIC_EXPR_INTERVAL = 1 >> $CONDOR_CONFIG; pkill -HUP condor_schedd")
        never_starts(roost.HTCondorCluster(job_extra_directives=rule, **SMALL),
                     "Held .out of credit")
        until(lambda: not shell("condor_q -af ClusterId"))
    """
    on("htcondor", program)


def test_nannies_in_containers_hold_their_budgets(on):
    program = """
        def outgrow():
            held = b"x" * (600 << 20)
            time.sleep(600)

        class Pool(roost.pools.PoolCluster):
            _kind = "local"

        binds = [f"--bind={x}" for x in ("/usr", ROOT)]
        volumes = [f"--volume={x}:{x}" for x in ("/usr", ROOT)]
        inside = {"job_script_prologue": f"export ROOST_PYTHON={sys.executable}"}
        for keys in [
            {"container": "image.sif", "container_options": ["--unsquash", *binds], **inside},
            {"python": f"apptainer exec {' '.join(binds)} image {sys.executable}"},
            {"container": os.path.abspath("image"), "container_runtime": "podman",
             "container_options": [*volumes, "--rootfs"], **inside},
        ]:
            with Pool({}, SMALL | keys) as cluster, roost.Client(cluster) as client:
                assert client.submit(lambda: open("/marker").read()).result(120) == "inside\\n"
                with pytest.raises(roost.MemoryBudgetExceeded):
                    client.options(memory="200MiB").submit(outgrow).result(120)
            until(lambda: not shell("pgrep roost"))
    """
    on("containers", "import roost.pools\n" + textwrap.dedent(program))
