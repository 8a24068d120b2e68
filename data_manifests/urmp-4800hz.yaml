description: The 27 URMP stems of 5 titles, as FLAC at 4,800 Hz, that the quality benchmark runs on.
origin: >-
  URMP (see urmp.yaml), resampled with soxr from 16 kHz copies in the history of
  github.com/Kikyo-16/A-unified-model-for-zero-shot-musical-source-separation-transcription-and-synthesis.
  The stems' names were inferred from its test list.
licence: CC0 1.0 or CC BY 4.0, as third parties report it; confirm it at the publisher
credit: Li, Liu, Dinesh, Duan and Sharma, doi:10.1109/TMM.2018.2856090
root: urmp
files:
- {path: 21_Rejouissance_cl_tbn_tba/AuSep_2_tbn_21_Rejouissance.flac, group: Rejouissance, sha256: 0088c9dd245874e8a2d1daa5dac2d53cb9e2f3d7b1f4f148e1b4050566ce8b66}
- {path: 22_Rejouissance_sax_tbn_tba/AuSep_1_sax_22_Rejouissance.flac, group: Rejouissance, sha256: 12489da85913da3731a3f83e5236b4175c29a39ebb9ef0800072e50776398929}
- {path: 23_Rejouissance_cl_sax_tba/AuSep_1_cl_23_Rejouissance.flac, group: Rejouissance, sha256: ad2cdba2f6902accca59a0ad798d30f9f2e14d91ec81e97227ad45e912cc85c5}
- {path: 23_Rejouissance_cl_sax_tba/AuSep_2_sax_23_Rejouissance.flac, group: Rejouissance, sha256: ab489b2fb31922cf4c445af25dfb3b873db526fd5a1167a83e9daafb734b519f}
- {path: 23_Rejouissance_cl_sax_tba/AuSep_3_tba_23_Rejouissance.flac, group: Rejouissance, sha256: 6513335f0f82f1190ac839deabe95082890c55a95197c6f9b3c32ffffd93b568}
- {path: 31_Slavonic_tpt_tpt_hn_tbn/AuSep_1_tpt_31_Slavonic.flac, group: Slavonic, sha256: 876f3d44935f7f5a7b7c84eb688b6893297dd34f87ad245c03b306fec490822c}
- {path: 31_Slavonic_tpt_tpt_hn_tbn/AuSep_2_tpt_31_Slavonic.flac, group: Slavonic, sha256: 82cf70734587c68b7a7d69f65e719e0a447f9b46ace1d093f40b6bc3c5657264}
- {path: 31_Slavonic_tpt_tpt_hn_tbn/AuSep_3_hn_31_Slavonic.flac, group: Slavonic, sha256: 1d20548c35fb906f2c7a6ecfaa83c036aeb11620163fbfcadfca8148d20af088}
- {path: 31_Slavonic_tpt_tpt_hn_tbn/AuSep_4_tbn_31_Slavonic.flac, group: Slavonic, sha256: 89c72b8865c2c80dc3d5c8d70774d4ae6cffdaa23549f5dd461a831592789a2a}
- {path: 35_Rondeau_vn_vn_va_db/AuSep_1_vn_35_Rondeau.flac, group: Rondeau, sha256: e06ba0c77cdbf4f74350e4148143a04fe54b9a8af8426d36e684fc123dbd945a}
- {path: 35_Rondeau_vn_vn_va_db/AuSep_2_vn_35_Rondeau.flac, group: Rondeau, sha256: 32b5235fc326ce6d937c3fb886d9ef3e28f6d044287cdc0e262d5fadce543e44}
- {path: 35_Rondeau_vn_vn_va_db/AuSep_3_va_35_Rondeau.flac, group: Rondeau, sha256: ce624349659c18db913aa6bc81f3d3476ef9db32a85eee34914b4fa4149e883f}
- {path: 35_Rondeau_vn_vn_va_db/AuSep_4_db_35_Rondeau.flac, group: Rondeau, sha256: 3eab34589daea332edbd3a405ea9aa7bdb8db8676e7087c7702dccf5674ac549}
- {path: 36_Rondeau_vn_vn_va_vc/AuSep_4_vc_36_Rondeau.flac, group: Rondeau, sha256: 41dba43ef264635bbd8fa81237879687a44da8fb94481c3843323e437d580046}
- {path: 37_Rondeau_fl_vn_va_cl/AuSep_1_fl_37_Rondeau.flac, group: Rondeau, sha256: 49823baca3acddf1675dcb81fe831ad3c1e352b2f60d9530065deec720d84951}
- {path: 37_Rondeau_fl_vn_va_cl/AuSep_4_cl_37_Rondeau.flac, group: Rondeau, sha256: cf00cbfeebd5ccb925f75d6ee9b34e06ab766b49fb51aad992e1b552d2c4d016}
- {path: 38_Jerusalem_vn_vn_va_vc_db/AuSep_4_vc_38_Jerusalem.flac, group: Jerusalem, sha256: 6d3e20973f10ee48b0601b40382fa0685d1b5e21362fbc4e9ccb46f56705bc75}
- {path: 39_Jerusalem_vn_vn_va_sax_db/AuSep_1_vn_39_Jerusalem.flac, group: Jerusalem, sha256: 76135a59e7f7b5c8754ed1a3972284cef20362bc976fc721139ea51a85cc2ba7}
- {path: 39_Jerusalem_vn_vn_va_sax_db/AuSep_2_vn_39_Jerusalem.flac, group: Jerusalem, sha256: 23590d22a95dc8f062a1dfaa0d768775c9761a075be58be0ed15a362c43a73ff}
- {path: 39_Jerusalem_vn_vn_va_sax_db/AuSep_3_va_39_Jerusalem.flac, group: Jerusalem, sha256: b42ebb922aa65efbdce8a31458763a2c91f22420730d0449531c402e70278e67}
- {path: 39_Jerusalem_vn_vn_va_sax_db/AuSep_4_sax_39_Jerusalem.flac, group: Jerusalem, sha256: 22698532239d1071d18262c62607ec20142997fbacfe0e9f59dd2816e05ee9c9}
- {path: 39_Jerusalem_vn_vn_va_sax_db/AuSep_5_db_39_Jerusalem.flac, group: Jerusalem, sha256: 27c0959a67e09fd5f7ae6aa8715896cc517d442214fa37966009cc77003348cf}
- {path: 43_Chorale_tpt_tpt_hn_tbn_tba/AuSep_1_tpt_43_Chorale.flac, group: Chorale, sha256: 79140272b452129ce88be563b640ea3bfcafcc8bc6fb235bd6ddcfc3a96b0e89}
- {path: 43_Chorale_tpt_tpt_hn_tbn_tba/AuSep_2_tpt_43_Chorale.flac, group: Chorale, sha256: e6bf18f4ff69452baea6297d10733ef00bab24848df45188d64e6e0bca13b52c}
- {path: 43_Chorale_tpt_tpt_hn_tbn_tba/AuSep_3_hn_43_Chorale.flac, group: Chorale, sha256: 2d3b4d1cfd842fca39ab6023d9ba847179db5c3fd1c08f66f7258bc859575a24}
- {path: 43_Chorale_tpt_tpt_hn_tbn_tba/AuSep_4_tbn_43_Chorale.flac, group: Chorale, sha256: 2a239da62d836e26344f2f25873c5da5215affab1b1cb8b0b350de223f54ae56}
- {path: 43_Chorale_tpt_tpt_hn_tbn_tba/AuSep_5_tba_43_Chorale.flac, group: Chorale, sha256: 3e924c9edf059236a987d9a9183384bea10f91c1c8c6b2cc70bf40b9d71dfe89}
