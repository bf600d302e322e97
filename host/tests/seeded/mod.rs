use evsharp::{ChannelOrder, Colour, San, Size, Weights};
use evsharp_models::Camera;

pub fn weights(channel_order: ChannelOrder, bins: usize) -> Weights {
    let (network, size) = (San { channel_order, bins, ..San::RELEASED }, Size::new(1, 1));
    let graph = network.pipeline(Camera { frame: size, colour: Colour::Rgb, sensor: size }).unwrap().graph;
    Weights::new(network, evsharp_verify::seeded::parameters(7, &graph)).unwrap()
}
