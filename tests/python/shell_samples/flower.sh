# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

name_the_link
mkdir quickstart-pytorch
cat >quickstart-pytorch/pyproject.toml <<'TOML'
[project]
name = "counting"
version = "1.0.0"
[tool.flwr.app]
publisher = "roost"
components = { serverapp = "counting:server", clientapp = "counting:client" }
config = { num-server-rounds = 1 }
TOML
cat >quickstart-pytorch/counting.py <<'PYTHON'
import numpy
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp
from flwr.serverapp.strategy import FedAvg

client, server = ClientApp(), ServerApp()

@client.train()
def train(message, context):
    print("train", context.node_config["partition-id"], file=open("calls", "a"))
    reply = {"arrays": message.content["arrays"], "metrics": MetricRecord({"num-examples": 1})}
    return Message(RecordDict(reply), reply_to=message)

@server.main()
def main(grid, context):
    rounds = context.run_config["num-server-rounds"]
    FedAvg(fraction_evaluate=0, min_available_nodes=2).start(grid, ArrayRecord([numpy.ones(1)]), rounds)
PYTHON

sample 1
called 'train '{0..9}{,,,,}

sample 2 s/APP/quickstart-pytorch/
sample 2 '1d; s/APP/quickstart-pytorch/; s/alpha/beta/g; s/partition-id=0/partition-id=1/'
await_link
called 'train '{0,1}
