"""Trains a small network on the CPU, fed by two DataLoader workers."""

import torch


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 2048

    def __getitem__(self, index):
        return torch.randn(3, 32, 32), sum(range(index + 20000)) % 10


def train_step(model, optimiser, images, labels):
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def main():
    torch.set_num_threads(2)
    layers = torch.nn.Conv2d(3, 32, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(32 * 30 * 30, 10)
    model = torch.nn.Sequential(*layers)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for images, labels in torch.utils.data.DataLoader(Noise(), batch_size=32, num_workers=2):
        train_step(model, optimiser, images, labels)
    print("trained")


if __name__ == "__main__":
    main()
