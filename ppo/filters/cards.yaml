# What `ppo filters` prints. docs/filters.md and docs/general.md have the methods behind the scores.
general:
  Removes: Hiss from any signal, at any rate. With --remove, also a steady background, hum, drift and clicks.
  Data: Generated signals alone.
  Scores: 0.4 to 1.0 dB ahead of the best classical filter that is tuned on the true signal, in white and pink noise.
  Fails: On noise that comes and goes, and on signals that look like hiss. A feature no larger than the noise goes with it.
ecg:
  Removes: Baseline wander and offset, muscle noise, electrode motion and hum from an ECG, at 100 to 20,000 Hz.
  Data: >-
    261 people of PhysioNet's MIT-BIH Arrhythmia (Moody, Mark), QT (Laguna, Mark, Goldberger, Moody) and Lobachevsky
    University (Kalyakulina et al.) databases, and noise of its MIT-BIH Noise Stress Test Database (Moody, Muldrow, Mark).
    All are under ODC-By 1.0.
  Scores: >-
    15.0 dB output SNR at 0 dB, on 14 other people in later noise. The best tuned classical filter gives 10.2 and
    NeuroKit2 8.7. The QRS keeps 99% of its height.
  Fails: >-
    Strong, rhythmic electrode motion can pass for wide beats, even where there is no ECG. At 0 dB, one ectopic beat in 16
    loses over half its height, and the ST level errs by 47 microvolts. It has not been validated for diagnosis.
speech:
  Removes: Background noise from one near voice, at 8,000 to 384,000 Hz.
  Data: >-
    52 minutes by 251 readers of LibriSpeech (Panayotov, Chen, Povey, Khudanpur; CC BY 4.0). The noise is from ESC-10
    (Piczak; CC BY), four field recordings (Falcet, stephan, ezwa, Lisa Redfern; CC0 or public domain), babble and generated sounds.
  Scores: >-
    SI-SDR 18.4 dB and PESQ 2.70 on 28 pairs of VoiceBank-DEMAND. DTLN gives 16.6 and 2.56, UL-UNAS 16.5 and 2.56, and
    GTCRN 14.9 and 2.60.
  Fails: >-
    It removes music and animal sounds, and was not trained to remove echo or a second near voice. It has heard only read
    English. Noise above 8 kHz is only turned down while the band below is.
ecg-live:
  Removes: What `ecg` does, as the samples come, with a latency of 250 ms, at 120 to 20,000 Hz.
  Data: That of `ecg`.
  Scores: 13.8 dB output SNR at 0 dB, on the same people and noise as `ecg`.
  Fails: Where `ecg` does, and in its first few seconds. It has not been validated for diagnosis or for monitoring patients.
speech-live:
  Removes: What `speech` does, as the samples come, with a latency of 32 ms, at 8,000 to 384,000 Hz.
  Data: That of `speech`.
  Scores: SI-SDR 17.1 dB and PESQ 2.59 on the same pairs as `speech`. GTCRN's streaming model gives 13.7 and 2.61.
  Fails: Where `speech` does, and in its first second.
