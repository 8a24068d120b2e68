description: The first 15 minutes of the ECG noise records bw, em and ma. WFDB, 360 Hz.
origin: MIT-BIH Noise Stress Test Database, PhysioNet, doi:10.13026/C2HS3T. The checksums are those of the excerpts.
licence: ODC-By 1.0, as third parties report it; confirm it at the publisher
credit: Moody, Muldrow and Mark; PhysioNet
root: noise
files:
- {path: bw.hea, group: bw, sha256: 334e32caf5d3b0c56b4422c42466e60c606f58ce9b465ef80214402578813ff9}
- {path: em.hea, group: em, sha256: 33f50a134eccdf566ed9c66cbf9b282648f9f8acaed9f957400b6d1f6bf9ed2b}
- {path: ma.hea, group: ma, sha256: 06e68e3ebe9460e00f48f43992c0a885e8f9e0dd5ccb520d43a0cd36744fbe26}
sidecars:
- {path: bw.dat, sha256: 136a21c226087503074189b3a2ffdae31f453bc63dc4d0ddcece20db113464d3}
- {path: em.dat, sha256: de9768c3a463b5b366b42af62089660e213e29f454a8e29eb97c4c50c3ea2ecf}
- {path: ma.dat, sha256: cf0d34c5c706b24f26b698569b5c88eeae19f3d2c3a1359fb8e0d92fb4483a29}
