"""Runs every Python sample of the README and the manual, after what it leaves to its reader."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = {
    f"{page.stem}-{number}": code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
}

CLUSTER = """
import numpy, roost
client = roost.Client(n_workers=4, host_memory="16GiB")
"""
DIGITS = """
import roost
from sklearn.datasets import load_digits
X, y = load_digits(n_class=2, return_X_y=True)
"""
TUNING = """
class Model:
    def __init__(self, rate, layers): self.rate = rate
    def train_one_epoch(self, data): return self.rate
data = [1]
"""
CONTEXTS = {
    "boosting-1": DIGITS
    + """
files = range(4)
load_features = lambda n: X[n::4]
labels = [y[n::4] for n in files]
X_valid, y_valid, X_test = X, y, X
""",
    "boosting-2": CLUSTER + DIGITS + "import roost.xgboost\nparts, labels = [X], [y]\n",
    "debugging-1": CLUSTER,
    "debugging-2": CLUSTER,
    "debugging-3": CLUSTER,
    "environments-1": """
from pathlib import Path
Path("requirements-2023.txt").write_text("six==1.16.0")
Path("settings.yaml").write_text("rate: 0.1")
""",
    "federated-1": """
import numpy
w0, labels = numpy.zeros(3), numpy.arange(400) % 4
load = lambda examples: (numpy.ones((len(examples), 3)), labels[examples])
gradient = lambda w, x, y: x.T @ (x @ w - y) / len(y)
loss = lambda w, x, y: float(((x @ w - y) ** 2).mean())
""",
    "federated-2": """
import numpy
from roost import fl
model, tensors = {"w": numpy.zeros(3)}, {"w": numpy.ones(3)}
""",
    "gangs-1": CLUSTER + "gradient_on_shard = lambda weights, rank: weights + rank\n",
    "gangs-2": 'import roost, torch\nclient = roost.Client("cluster.json")\n',
    "gangs-3": CLUSTER + "gradient_on_shard = lambda weights, rank: weights * 0 + rank\n",
    "pools-1": "import roost\n",
    # Its kubectl lists no pods. test_batch_systems.py has a real Kubernetes.
    "pools-2": """
import os, pathlib, roost
pathlib.Path("kubectl").write_text("#!/bin/sh\\necho '{\\"items\\": []}'")
os.chmod("kubectl", 0o755)
os.environ["PATH"] = f"{os.getcwd()}:{os.environ['PATH']}"
""",
    "python-libraries-2": "import roost\nscore, candidates = abs, range(5)\n",
    "python-libraries-3": DIGITS
    + """
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
model = GaussianNB()
""",
    "python-libraries-4": DIGITS
    + """
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
pipeline = Pipeline([("features", None), ("model", GaussianNB())])
""",
    "python-libraries-5": """
import dask, dask.array, dask.dataframe, pandas, roost
frame = dask.dataframe.from_pandas(pandas.DataFrame({"key": [1, 1, 2], "value": 3}), npartitions=2)
a, b = dask.array.ones(4, chunks=2), dask.array.zeros(4, chunks=2)
""",
    "python-libraries-6": CLUSTER
    + """
import dask.array as da, dask.dataframe, pandas, xarray, zarr
dataset = xarray.Dataset({"x": ("time", numpy.arange(300.0))})
frame = dask.dataframe.from_pandas(pandas.DataFrame({"x": range(9)}), npartitions=3)
array, zarr_array = da.ones(9, chunks=3), zarr.open("all.zarr", mode="w", shape=(9,), dtype="f8")
""",
    "studies-1": TUNING,
    "studies-2": """
from roost import tune
study = tune.run(lambda params: 1, {"x": tune.real(0, 1)}, metric="loss", direction="min", trials=1)
""",
    "studies-4": """
import optuna
from roost import tune
train, space = lambda params: params["x"], {"x": tune.real(0, 1), "y": tune.real(0, 1)}
common = {"metric": "loss", "direction": "min", "trials": 3}
""",
}
HEAVY = {
    "boosting-1",
    "boosting-2",
    "environments-1",
    "gangs-2",
    "python-libraries-6",
    "python-libraries-7",
    "studies-4",
}
#: These run in a site that has Slurm.
IN_A_SITE = {"pools-1", "pools-2"}
#: Where there is no GPU, the gang's members meet on their CPUs.
WITHOUT_GPUS = {'"nccl"': '"gloo"', "torch.cuda.set_device": "print"}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] if name in HEAVY else []) for name in SAMPLES],
)
def test_a_sample_runs(name, script, make_hosts, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    code = SAMPLES[name]
    if 'Client("cluster.json")\n' in re.sub(r"#.*", "", code):
        make_hosts().add_nanny("a", "--memory", "16GiB", workers=32)
    if '"nccl"' in code:
        make_hosts().add_nanny("a", workers=4, CUDA_VISIBLE_DEVICES="0,1,2,3")
        for words, others in WITHOUT_GPUS.items():
            code = code.replace(words, others)
    if name in IN_A_SITE:
        request.getfixturevalue("in_site")(CONTEXTS[name] + code, "slurm")
    else:
        script(CONTEXTS.get(name, "") + code)
