"""SAN as ONNX graphs, in which all that does not depend on the events is computed once for each blurry frame."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import onnx
import torch
from torch import Tensor

import san

BLUR, EGER, LATENT = "blur", "eger", "latent"


class Module(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, weights: san.Weights) -> None:
        super().__init__()
        self.network = WithDeformConv(weights)

    def forward(self, blur: Tensor, eger: Tensor) -> Tensor:
        return self.network.latents(blur, [eger])[0]


class Untraced(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """ONNX's deformable conv. Exporting needs only its shape, and torchvision's would take most of the time."""

    @staticmethod
    def forward(_: Any, x: Tensor, *_operands: Any) -> Tensor:
        return x.clone()

    @staticmethod
    def symbolic(graph: Any, x: Any, *operands: Any) -> Any:
        *tensors, padding = operands
        return graph.op("DeformConv", x, *tensors, pads_i=[padding] * 4).setType(x.type())


class WithDeformConv(san.San):
    """The plain network. Neither engine gains from the forms in `gpu.tuned`."""

    def deformable(self, name: str, x: Tensor, offsets: Tensor, mask: Tensor) -> Tensor:
        function: Any = Untraced
        kernel, bias = self.parameters(name)
        result: Tensor = function.apply(x, kernel, offsets, bias, mask, int(kernel.shape[-1]) // 2)
        return result


class Graphs:
    """One latent frame's graph, cut where the events come in."""

    def __init__(self, weights: san.Weights, blur: Tensor, eger: Tensor) -> None:
        file, names = io.BytesIO(), {"input_names": [BLUR, EGER], "output_names": [LATENT]}
        export: Any = torch.onnx.export
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            export(Module(weights), (blur, eger), file, opset_version=19, dynamo=False, **names)
        self.model = onnx.load_from_string(file.getvalue())
        self.varying = self.following(EGER)
        self.own = [node for node in self.model.graph.node if node.output[0] in self.varying]
        self.shared = [node for node in self.model.graph.node if node.output[0] not in self.varying]

    def following(self, source: str) -> set[str]:
        """The tensors that depend on one."""
        found = {source}
        for node in self.model.graph.node:
            found.update([] if found.isdisjoint(node.input) else node.output)
        return found

    def whole(self, latents: int) -> bytes:
        """It takes the frame and an EGER for each latent frame, and gives those."""
        (blur, eger), (latent,) = self.model.graph.input, self.model.graph.output
        nodes, inputs, outputs = list(self.shared), [blur], []
        for index in range(latents):
            nodes += [self.copy(node, index) for node in self.own]
            inputs.append(onnx.helper.make_value_info(f"{EGER}.{index}", eger.type))
            outputs.append(onnx.helper.make_value_info(f"{LATENT}.{index}", latent.type))
        return self.serialise(nodes, inputs, outputs)

    def encoder(self) -> bytes:
        """Only the work that the latent frames share."""
        read = {name for node in self.own for name in node.input}
        names = sorted(read & self.following(BLUR) - self.varying - {BLUR})
        return self.serialise(
            self.shared, self.model.graph.input[:1], map(onnx.helper.make_empty_tensor_value_info, names)
        )

    def serialise(self, nodes: list[Any], inputs: Iterable[Any], outputs: Iterable[Any]) -> bytes:
        graph = onnx.helper.make_graph(nodes, "san", list(inputs), list(outputs), self.model.graph.initializer)
        model = onnx.helper.make_model(graph, opset_imports=self.model.opset_import, ir_version=self.model.ir_version)
        return bytes(model.SerializeToString())

    def copy(self, node: Any, index: int) -> Any:
        def renamed(names: Iterable[str]) -> list[str]:
            return [f"{name}.{index}" if name in self.varying else name for name in names]

        copy = onnx.helper.make_node(node.op_type, renamed(node.input), renamed(node.output), f"{node.name}.{index}")
        copy.attribute.extend(node.attribute)
        return copy
