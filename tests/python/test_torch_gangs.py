"""Training libraries find their gang by its environment variables, also inside a batch job."""

import os

import pytest

import roost

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    job = {"SLURM_NTASKS": "1", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**job, "SLURM_JOB_NAME": "train", "HF_HUB_OFFLINE": "1"}.items():
            patch.setenv(name, value)
        with roost.Client(n_workers=2, memory_limit="3GiB") as made:
            yield made


def model_and_rows():
    """Give a model, and rows whose slope is 1 at even places and 9 at odd ones."""
    import torch

    class Line(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.slope = torch.nn.Parameter(torch.tensor(float(os.environ["RANK"])))

        def forward(self, x, labels):
            return {"loss": ((self.slope * x - labels) ** 2).mean()}

    return Line(), [{"x": torch.tensor(1.0), "labels": torch.tensor(y)} for y in [1.0, 9.0] * 20]


def with_trainer(member, folder):
    from transformers import Trainer, TrainingArguments

    model, rows = model_and_rows()
    arguments = TrainingArguments(
        folder,
        use_cpu=True,
        optim="sgd",
        learning_rate=0.2,
        max_grad_norm=0,
        per_device_train_batch_size=20,
        num_train_epochs=40,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    Trainer(model, arguments, train_dataset=rows).train()
    return arguments.world_size, model.slope.item()


def with_accelerate(member, folder):
    import torch
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    model, rows = model_and_rows()
    optimizer = torch.optim.SGD(model.parameters(), 0.2)
    shared, optimizer, batches = accelerator.prepare(
        model, optimizer, torch.utils.data.DataLoader(rows)
    )
    for batch in batches:
        optimizer.zero_grad()
        accelerator.backward(shared(**batch)["loss"])
        optimizer.step()
    return accelerator.num_processes, model.slope.item()


def with_lightning(member, folder):
    import lightning
    import torch

    model, rows = model_and_rows()

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.2)

    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=member.size,
        strategy="ddp",
        max_epochs=20,
        barebones=True,
        default_root_dir=folder,
    )
    trainer.fit(Module(), torch.utils.data.DataLoader(rows, batch_size=20))
    return trainer.world_size, model.slope.item()


@pytest.mark.parametrize("train", [with_trainer, with_accelerate, with_lightning])
def test_the_members_train_one_model_on_all_rows(client, train, tmp_path):
    first, second = client.gang(train, str(tmp_path), size=2).result()
    assert first == second
    assert first == (2, pytest.approx(5, abs=0.1))
