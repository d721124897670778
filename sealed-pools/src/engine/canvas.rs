//! A small picture of flat shapes, and its PNG as a data URL.

use base64::prelude::{BASE64_STANDARD, Engine};

pub const WIDTH: i32 = 320;
pub const HEIGHT: i32 = 240;
pub const PNG_PREFIX: &str = "data:image/png;base64,";

pub type Colour = [u8; 3];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Circle,
    Square,
    Triangle,
}

pub struct Canvas(Vec<Colour>);

impl Canvas {
    pub fn new(background: Colour) -> Self {
        Self(vec![background; (WIDTH * HEIGHT) as usize])
    }

    /// What falls outside the picture is left out.
    pub fn rectangle(&mut self, [left, top]: [i32; 2], [width, height]: [i32; 2], colour: Colour) {
        let columns = left.clamp(0, WIDTH) as usize..(left + width).clamp(0, WIDTH) as usize;
        for row in top.max(0)..HEIGHT.min(top + height) {
            self.0[(row * WIDTH) as usize..][columns.clone()].fill(colour);
        }
    }

    pub fn shape(&mut self, shape: Shape, [x, y]: [i32; 2], radius: i32, colour: Colour) {
        for down in -radius..=radius {
            let reach = match shape {
                Shape::Circle => (radius * radius - down * down).isqrt(),
                Shape::Square => radius,
                Shape::Triangle => (down + radius) / 2,
            };
            self.rectangle([x - reach, y + down], [2 * reach + 1, 1], colour);
        }
    }

    /// A seven-segment digit, `size` wide and twice as high.
    pub fn digit(&mut self, digit: usize, [x, y]: [i32; 2], size: i32, colour: Colour) {
        /// Clockwise from the top, and then the middle bar.
        const LIT: [u8; 10] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];
        let stroke = size / 4;
        let flat = [size + stroke, stroke];
        let upright = [stroke, size + stroke];
        let segments = [
            ([0, 0], flat),
            ([1, 0], upright),
            ([1, 1], upright),
            ([0, 2], flat),
            ([0, 1], upright),
            ([0, 0], upright),
            ([0, 1], flat),
        ];
        for (bit, ([across, down], extent)) in segments.into_iter().enumerate() {
            if LIT[digit] >> bit & 1 == 1 {
                self.rectangle([x + across * size, y + down * size], extent, colour);
            }
        }
    }

    pub fn data_url(&self) -> String {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, WIDTH as u32, HEIGHT as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_filter(png::Filter::Up);
        (encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(self.0.as_flattened())))
        .expect("the size is fixed and the output is in memory");
        PNG_PREFIX.to_owned() + &BASE64_STANDARD.encode(file)
    }
}
