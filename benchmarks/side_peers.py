"""The peers' side of `against_peers.py`. It runs in their environment, without jaxchan."""

import functools
import itertools
import math

import numpy as np
import timing
import torch
from torch import nn


def prepare(function, threads, mode):
    torch.manual_seed(0)
    torch.set_num_threads(int(threads))
    return torch.compile(function) if mode == "compiled" else function


def mlp(*widths):
    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(0.2)]
        nn.init.kaiming_uniform_(layers[-2].weight)
        nn.init.zeros_(layers[-2].bias)
    return nn.Sequential(*layers[:-1])


def wgan_step(scratch, *variant):
    """One update of each network, from one generated batch, as on our side."""
    rows = torch.from_numpy(np.load(scratch / "rows.npy"))
    generator = nn.Sequential(*mlp(100, 128, 128, 128, 128, timing.TAPS), nn.Sigmoid())
    generator[-2].weight.data *= 0.2
    critic = mlp(timing.TAPS, 512, 256, 128, 64, 1)
    adam = torch.optim.Adam(critic.parameters(), 2e-4, (0.5, 0.9), fused=True)
    sgd = torch.optim.SGD(generator.parameters(), 2e-4, fused=True)

    def losses(real, latents, mix):
        fake = generator(latents)
        on_real, on_fake = critic(torch.cat([real, fake])).chunk(2)
        slope = torch.func.grad(lambda x: critic(x).sum())(torch.lerp(real, fake.detach(), mix))
        return on_fake.mean() - on_real.mean() + 10 * ((slope.norm(dim=1) - 1) ** 2).mean()

    losses = prepare(losses, *variant)

    def step():
        real = rows[torch.randint(len(rows), (timing.BATCH,))]
        loss = losses(real, torch.randn(timing.BATCH, 100), torch.rand(timing.BATCH, 1))
        adam.zero_grad()
        sgd.zero_grad()
        loss.backward()
        adam.step()
        sgd.step()
        return loss.detach()

    sgd.param_groups[0]["maximize"] = True  # so that one backward pass serves both networks
    return lambda: [step() for _ in range(50)], 50, lambda values: np.mean(values[-20:])


def equalizer(scratch, *variant, together):
    """The complex network as real products, which PyTorch runs faster and can compile."""
    data = np.load(scratch / "levels.npz")
    windows = torch.tensor(data["windows"], dtype=torch.float32)
    symbols = torch.view_as_real(torch.tensor(data["symbols"], dtype=torch.complex64))
    batches = timing.SYMBOLS // timing.BATCH

    def as_real(kernel):
        real, imaginary = kernel.chunk(2, -1)
        return torch.cat([kernel, torch.cat([-imaginary, real], -1)], -2)

    def loss(params, x, y):
        w1, b1, w2, b2, w3, b3 = params
        x = torch.baddbmm(b2, torch.tanh(torch.baddbmm(b1, x, w1)), as_real(w2))
        return ((torch.baddbmm(b3, x, as_real(w3)) - y) ** 2).sum() / timing.BATCH

    loss = prepare(loss, *variant)

    def fit(x, y):
        params = []
        for inputs, outputs, bias in [(60, 16, 1), (16, 4, 0), (4, 1, 0)]:
            for rows, reach in [(inputs, inputs**-0.5), (1, bias)]:
                start = torch.empty(len(x), rows, 2 * outputs).uniform_(-reach, reach)
                params.append(start.requires_grad_())
        adam = torch.optim.Adam(params, fused=True)
        x, y = x.split(timing.BATCH, 1), y.split(timing.BATCH, 1)
        order = torch.cat([torch.randperm(batches) for _ in range(timing.EPOCHS)]).tolist()
        values = []
        for count, batch in enumerate(order):
            adam.param_groups[0]["lr"] = 4e-3 * math.cos(math.pi / 2 * count / len(order)) ** 2
            adam.zero_grad()
            value = loss(params, x[batch], y[batch])
            value.backward()
            adam.step()
            values.append(value.detach())
        return torch.stack(values[-batches:]).mean().item()

    size = timing.LEVELS if together else 1
    groups = list(zip(windows.split(size), symbols.split(size), strict=True))
    return lambda: sum(fit(*g) for g in groups), timing.EPOCHS, lambda total: total / timing.LEVELS


def profiles(draw, variant, block):
    """Sionna's paths through Sionna's own transform, in blocks that fit the processor's cache."""
    from sionna.phy.channel import cir_to_ofdm_channel, subcarrier_frequencies

    frequencies = subcarrier_frequencies(timing.TAPS, 1 / (timing.TAPS * timing.DELAY_STEP_S))

    def sound(gains, delays):
        sweeps = cir_to_ofdm_channel(frequencies, gains, delays).reshape(-1, timing.TAPS)
        return torch.view_as_real(torch.fft.ifft(sweeps)).square().sum(-1)

    sound = prepare(sound, *variant)

    def work():
        paths = [draw() for _ in range(timing.PROFILES // block)]
        parts = [zip(a.split(100), tau.split(100), strict=True) for a, tau in paths]
        return torch.cat([sound(*part) for part in itertools.chain(*parts)]).cpu().numpy()

    return work, 1, timing.mean_delay_spread_ns


def tdl_profiles(scratch, *variant):
    from sionna.phy.channel.tr38901 import TDL

    model = TDL("A", 30e-9, 28e9)
    return profiles(lambda: model(1000, 1, 1.0), variant, 1000)


def inh_profiles(scratch, *variant):
    from sionna.phy.channel.tr38901 import InH, PanelArray

    antenna, block = PanelArray(1, 1, "single", "V", "omni", 28e9), 1000
    model = InH(
        28e9,
        antenna,
        antenna,
        "downlink",
        enable_pathloss=False,
        always_generate_lsp=True,
        spec_version="16.1",
    )
    still = torch.zeros(block, 1, 3)
    terminals, bases = still + torch.tensor([10.0, 0, 1]), still + torch.tensor([0, 0, 3.0])
    indoors = torch.ones(block, 1, dtype=torch.bool)
    model.set_topology(terminals, bases, still, still, still, indoors, los=True)
    return profiles(lambda: model(1, 1.0), variant, block)


def volterra_series(scratch, *variant):
    from optic.dsp.equalization import volterra
    from optic.utils import parameters

    samples, symbols = timing.volterra_link()
    settings = parameters()
    settings.n1Taps, settings.n2Taps, settings.n3Taps = timing.MEMORIES
    settings.order, settings.nTrain, settings.mu = 3, timing.TRAINING, 0.02

    def work():
        return volterra(samples, symbols, settings)[0]

    return work, 1, lambda values: timing.payload_nmse_db(values, symbols)


if __name__ == "__main__":
    timing.time_case(
        {
            "wgan-step": wgan_step,
            "equalizer-sweep": functools.partial(equalizer, together=False),
            "equalizer-batched": functools.partial(equalizer, together=True),
            "tdl-profiles": tdl_profiles,
            "inh-profiles": inh_profiles,
            "volterra": volterra_series,
        }
    )
