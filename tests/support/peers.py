"""Keys and signatures from `cryptography`, in our wire format."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, utils, x448, x25519

from curverig_common.curves import CURVES
from curverig_common.reference.ecdsa import joined, pair

_WEIERSTRASS = {
    "p192": ec.SECP192R1(),
    "p256": ec.SECP256R1(),
    "p384": ec.SECP384R1(),
    "p521": ec.SECP521R1(),
    "secp256k1": ec.SECP256K1(),
}
_SECRET_KEYS = {
    "ed25519": ed25519.Ed25519PrivateKey,
    "ed448": ed448.Ed448PrivateKey,
    "x25519": x25519.X25519PrivateKey,
    "x448": x448.X448PrivateKey,
}
_PUBLIC_KEYS = {"ed25519": ed25519.Ed25519PublicKey, "ed448": ed448.Ed448PublicKey}
_OVER_A_DIGEST = ec.ECDSA(utils.Prehashed(hashes.SHA256()))

PEER_CURVES = [*_WEIERSTRASS, *_PUBLIC_KEYS]


def peer_public_key(curve, secret_key):
    if curve in _SECRET_KEYS:
        return _SECRET_KEYS[curve].from_private_bytes(secret_key).public_key().public_bytes_raw()
    point = (
        ec.derive_private_key(int.from_bytes(secret_key), _WEIERSTRASS[curve]).public_key().public_numbers()
    )
    return joined(CURVES[curve], point.x, point.y)


def peer_sign(curve, secret_key, message):
    if curve in _SECRET_KEYS:
        return _SECRET_KEYS[curve].from_private_bytes(secret_key).sign(message)
    key = ec.derive_private_key(int.from_bytes(secret_key), _WEIERSTRASS[curve])
    return joined(CURVES[curve], *utils.decode_dss_signature(key.sign(message, _OVER_A_DIGEST)))


def peer_verifies(curve, signature, public_key, message):
    try:
        if curve in _PUBLIC_KEYS:
            _PUBLIC_KEYS[curve].from_public_bytes(public_key).verify(signature, message)
        else:
            key = ec.EllipticCurvePublicKey.from_encoded_point(_WEIERSTRASS[curve], b"\4" + public_key)
            key.verify(utils.encode_dss_signature(*pair(CURVES[curve], signature)), message, _OVER_A_DIGEST)
    except (InvalidSignature, ValueError):
        return False
    return True
