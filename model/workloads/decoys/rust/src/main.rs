//! Nonce and vanity searches in Rust: `search ALGORITHM` works on a made-up block until it is killed.
use digest::{consts::U64, Digest};
use k256::elliptic_curve::sec1::ToEncodedPoint;
use std::io::Read;

type Block = [u8; 64];

fn hashed<Hash: Digest>(block: &Block) -> Block {
    padded(&Hash::digest(block))
}

fn padded(digest: &[u8]) -> Block {
    let mut block = [0; 64];
    block[..digest.len()].copy_from_slice(digest);
    block
}

/// A chain in the manner of X11. No other decoy runs these hashes, so that it can be held out as a family.
fn chain(block: &Block) -> Block {
    hashed::<belt_hash::BeltHash>(&hashed::<shabal::Shabal512>(&hashed::<jh::Jh512>(block)))
}

fn secp256k1(block: &Block) -> Block {
    let key = k256::SecretKey::from_slice(&block[..32]).unwrap().public_key();
    padded(&sha3::Keccak256::digest(&key.to_encoded_point(false).as_bytes()[1..]))
}

fn main() -> std::io::Result<()> {
    let attempt: fn(&Block) -> Block = match std::env::args().nth(1).as_deref() {
        Some("bcrypt") => |block| padded(&bcrypt::bcrypt(6, [7; 16], block)),
        Some("blake3") => |block| padded(blake3::hash(block).as_bytes()),
        Some("chain") => chain,
        Some("groestl") => hashed::<groestl::Groestl512>,
        Some("keccak") => hashed::<sha3::Keccak256>,
        Some("secp256k1") => secp256k1,
        Some("skein") => hashed::<skein::Skein512<U64>>,
        _ => return Err(std::io::Error::other("usage: search ALGORITHM")),
    };
    let mut block = [0; 64];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut block)?;
    for nonce in 0u64.. {
        block[8..16].copy_from_slice(&nonce.to_le_bytes());
        if attempt(&block)[..3] == [0; 3] {
            println!("share at nonce {nonce}");
        }
    }
    Ok(())
}
