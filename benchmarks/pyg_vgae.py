"""PyTorch Geometric's VGAE as its own example trains it, at this library's sizes and on the same split."""

import sys

import numpy as np
import torch
from torch_geometric.nn import VGAE, GCNConv

from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import make_split
from fairadj_jax.datasets.graphs import load_graph
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.metrics.ranking import roc_auc


class Encoder(torch.nn.Module):
    def __init__(self, inputs: int, hidden: int = 32, latent: int = 16) -> None:
        super().__init__()
        self.first = GCNConv(inputs, hidden, cached=True)
        self.mean = GCNConv(hidden, latent, cached=True)
        self.log_std = GCNConv(hidden, latent, cached=True)

    def forward(self, features: torch.Tensor, edge_index: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.first(features, edge_index).relu()
        return self.mean(hidden, edge_index), self.log_std(hidden, edge_index)


class Trainer:
    """Dense features, cached normalisation, and PyG's own loss: each link once, with one sampled non-link."""

    def __init__(self, graph: Graph, seed: int) -> None:
        torch.manual_seed(seed)
        self.features = torch.from_numpy(graph.features.astype(np.float32).toarray())
        self.links = torch.from_numpy(graph.edges.T.copy()).long()
        self.edge_index = torch.cat([self.links, self.links.flip(0)], dim=1)
        self.model = VGAE(Encoder(self.features.shape[1]))
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=0.01)

    def step(self) -> None:
        self.optimizer.zero_grad()
        latent = self.model.encode(self.features, self.edge_index)
        loss = self.model.recon_loss(latent, self.links) + self.model.kl_loss() / len(latent)
        loss.backward()
        self.optimizer.step()

    def fitted(self) -> Fitted:
        self.model.eval()
        with torch.no_grad():
            return Fitted(self.model.encode(self.features, self.edge_index).numpy())


if __name__ == "__main__":
    split = make_split(load_graph({"name": sys.argv[1]}), 0.1, 0, 0)
    trainer = Trainer(split.train, 0)
    for _ in range(200):
        trainer.step()
    print(roc_auc(split.labels, trainer.fitted().scores(split.pairs)))
