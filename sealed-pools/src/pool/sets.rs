//! Numbers that are joined into sets.

/// A disjoint-set forest.
pub(super) struct Sets(Vec<u32>);

impl Sets {
    /// Each number below `count` starts in a set of its own.
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// The lowest number of its set.
    pub fn first_of(&mut self, mut number: u32) -> u32 {
        while self.0[number as usize] != number {
            let grandparent = self.0[self.0[number as usize] as usize];
            self.0[number as usize] = grandparent;
            number = grandparent;
        }
        number
    }

    pub fn join(&mut self, one: u32, other: u32) {
        let one = self.first_of(one);
        let other = self.first_of(other);
        self.0[one.max(other) as usize] = one.min(other);
    }
}
